"""As much of protobuf as the kubelet's plugin APIs need."""


def field(number, content):
    """One length-delimited protobuf field, the only kind in these messages."""
    content = content.encode() if isinstance(content, str) else content
    length = [len(content)] if len(content) < 128 else [len(content) & 127 | 128, len(content) >> 7]
    return bytes([number << 3 | 2, *length]) + content


def fields(message):
    """The number and the content of each."""
    while message:
        start = 2 if message[1] < 128 else 3
        length = message[1] if start == 2 else message[1] & 127 | message[2] << 7
        yield message[0] >> 3, message[start : start + length]
        message = message[start + length :]
