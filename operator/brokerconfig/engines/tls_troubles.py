"""Why a server's certificate was refused, and what to do."""

import ssl

# OpenSSL's X509_V_ERR codes.
_OUT_OF_DATE = (9, 10)
_OTHER_NAME = (62, 64)


def certificate_trouble(error: ssl.SSLCertVerificationError, of_authority: str, of_name: str) -> str:
    why = error.verify_message.removesuffix(".")
    if error.verify_code in _OTHER_NAME:
        return f"has a certificate for another host ({why}); {of_name}"
    if error.verify_code in _OUT_OF_DATE:
        return f"has a certificate that is out of date ({why}); renew it, or correct the clock"
    return f"has a certificate that is not trusted ({why}); {of_authority}"
