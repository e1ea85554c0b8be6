testinfra_hosts = ["ansible://all"]


def test_the_named_version_is_installed(host):
    assert host.package("nvidia-container-toolkit").version == "1.19.1-1"


def test_nvidia_is_the_default_handler(host):
    assert 'default_runtime_name = "nvidia"' in host.check_output("containerd config dump")


def test_the_repository_is_listed_once(host):
    expected = {"gpu-1": "nvidia-container-toolkit.list", "gpu-2": "mirror.sources"}

    assert host.file("/etc/apt/sources.list.d").listdir() == [expected[host.check_output("hostname")]]
    assert host.run("apt-get update --error-on=any").succeeded
