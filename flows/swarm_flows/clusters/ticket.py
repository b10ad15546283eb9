"""What a worker needs to join one run's scheduler, and nobody else has."""

import json
import socket
import sys
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Self
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed import Security

_SLOW_IMPORTS = ("numpy", "pandas", "scipy.linalg", "numba", "xarray", "zarr")


def _loaded_by_driver() -> list[str]:
    stages = [name for name in list(sys.modules) if name.startswith("swarm_flows.stages.")]
    return [name for name in _SLOW_IMPORTS if name in sys.modules] + stages


@dataclass(frozen=True)
class Credentials:
    """A throwaway key with its self-signed certificate, both PEM, shared by all roles."""

    key: str = field(repr=False)
    certificate: str

    @classmethod
    def generate(cls) -> Self:
        # Dask's own temporary keys are RSA, far slower to make and to load.
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "swarm-flows")])
        now = datetime.now(UTC)
        certificate = x509.CertificateBuilder(
            issuer_name=name,
            subject_name=name,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),  # nodes' clocks differ
            not_valid_after=now + timedelta(days=365),
        ).sign(key, hashes.SHA256())
        pem = serialization.Encoding.PEM
        secret = key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return cls(secret.decode(), certificate.public_bytes(pem).decode())

    def security(self) -> Security:
        roles = ("client", "scheduler", "worker")
        return Security(
            require_encryption=True,
            tls_ca_file=self.certificate,
            **{f"tls_{role}_key": self.key for role in roles},
            **{f"tls_{role}_cert": self.certificate for role in roles},
        )


@dataclass(frozen=True)
class Ticket:
    address: str
    credentials: Credentials
    workers: int
    lifetime: float | None = None
    # Workers import what the driver can, and load its large libraries once for all of them.
    import_path: list[str] = field(default_factory=lambda: list(map(str, sys.path)))
    preload: list[str] = field(default_factory=_loaded_by_driver)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        return cls(**fields | {"credentials": Credentials(**fields["credentials"])})

    def reach(self, timeout: float) -> str:
        """This machine's address on the way to the scheduler; OSError if nothing answers."""
        scheduler = urlsplit(self.address)
        with socket.create_connection((scheduler.hostname, scheduler.port or 0), timeout) as link:
            return str(link.getsockname()[0])
