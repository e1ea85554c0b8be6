"""A throw-away certificate authority for the lab's cluster."""

import base64
import datetime
import ipaddress

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID


def _pem(key):
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _name(common_name, group="lab"):
    return x509.Name(
        [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group), x509.NameAttribute(NameOID.COMMON_NAME, common_name)]
    )


class Authority:
    def __init__(self):
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name("kubernetes")
        usage = x509.KeyUsage(True, False, False, False, False, True, False, False, False)
        self.certificate = self._sign(self._name, self._key, [x509.BasicConstraints(ca=True, path_length=None), usage])

    def _sign(self, subject, key, extensions):
        now = datetime.datetime.now(datetime.timezone.utc)
        day = datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(
            self._name, subject, key.public_key(), x509.random_serial_number(), now - day, now + 30 * day
        )
        identifiers = [
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ]
        for extension in (*extensions, *identifiers):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    def issue(self, common_name, group="lab", addresses=()):
        """A certificate and its key, in PEM."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = [x509.IPAddress(ipaddress.ip_address(address)) for address in addresses]
        extensions = [x509.SubjectAlternativeName([*names, x509.DNSName("localhost")])] if names else []
        return self._sign(_name(common_name, group), key, extensions), _pem(key)

    def kubeconfig(self, server, user="kubernetes-admin", group="system:masters"):
        ca, certificate, key = (base64.b64encode(pem).decode() for pem in (self.certificate, *self.issue(user, group)))
        return yaml.safe_dump(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "kubernetes", "cluster": {"server": server, "certificate-authority-data": ca}}],
                "users": [{"name": user, "user": {"client-certificate-data": certificate, "client-key-data": key}}],
                "contexts": [{"name": f"{user}@kubernetes", "context": {"cluster": "kubernetes", "user": user}}],
                "current-context": f"{user}@kubernetes",
            }
        )
