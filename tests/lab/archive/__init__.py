"""The repositories that hosts install from: stand-in packages with the real names, in real, signed repositories."""
