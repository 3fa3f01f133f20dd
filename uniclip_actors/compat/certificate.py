"""The line's TLS certificate.

Phones can only be told to trust an authority, which could then vouch for any site. So each
certificate has an authority of its own, whose key signs it once and is never saved.
"""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    PrivateFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from uniclip_actors.hosts.private import replace_private_file

ROUTE = "/uniclip.crt"
"""Where the line serves its authority, to anyone."""
LIFETIME = timedelta(days=820)
"""iOS refuses more than 825 days."""
RENEW_BEFORE = timedelta(days=30)

_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


def covers(path: Path, host: str, password: bytes) -> bool:
    """The saved certificate names `host`, will be valid for a while yet, and its key opens."""
    try:
        server, _ = x509.load_pem_x509_certificates(pem := path.read_bytes())
        load_pem_private_key(pem, password.hex().encode())
    except (OSError, ValueError, TypeError):
        return False
    names = server.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return (
        _host_name(host) in names and datetime.now(UTC) < server.not_valid_after_utc - RENEW_BEFORE
    )


def issue(path: Path, hosts: Sequence[str], password: bytes) -> None:
    """Saves the server's sealed key, its certificate and the authority's, in one file."""
    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    signer_id = x509.SubjectKeyIdentifier.from_public_key(signer.public_key())
    issuer = _common_name(f"UniClip {signer_id.digest[:4].hex()}")
    start = datetime.now(UTC) - timedelta(days=1)  # The phone's clock may be behind.

    def draft(subject: x509.Name, owner: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        serial = x509.random_serial_number()
        return x509.CertificateBuilder(
            issuer, subject, owner.public_key(), serial, start, start + LIFETIME
        )

    authority = (
        draft(issuer, signer)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_SIGNS_CERTIFICATES, critical=True)
        .add_extension(signer_id, critical=False)
    )
    server = (
        draft(_common_name("UniClip phone line"), key)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName(map(_host_name, hosts)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(signer_id),
            critical=False,
        )
    )
    chain = (each.sign(signer, hashes.SHA256()) for each in (server, authority))
    sealing = BestAvailableEncryption(password.hex().encode())
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, sealing)
    replace_private_file(path, secret + b"".join(each.public_bytes(Encoding.PEM) for each in chain))


def authority_of(path: Path) -> bytes:
    """What a phone is told to trust, in PEM."""
    return x509.load_pem_x509_certificates(path.read_bytes())[-1].public_bytes(Encoding.PEM)


def fingerprint(pem: bytes) -> str:
    return x509.load_pem_x509_certificate(pem).fingerprint(hashes.SHA256()).hex(":").upper()


def _common_name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())
