"""Java, and the broker's jars, which are downloaded once into the user's cache folder."""

import hashlib
import logging
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import NamedTemporaryFile

import httpx

from monitor.core.errors import MonitorError

log = logging.getLogger(__name__)

MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2"
OLDEST_JAVA = 17
_LIST = Path(__file__).with_name("jars.txt")


class NoJava(MonitorError):
    """Kafka cannot run on this machine."""


def find_java() -> Path:
    advice = f"install Java {OLDEST_JAVA} or later (on Debian, default-jre-headless)"
    java = shutil.which("java")
    # macOS has a `java` that only says that there is none.
    said = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    version = re.search(r'version "(?:1\.)?(\d+)', said)
    if not (java and version):
        raise NoJava(f"Kafka needs Java, and there is none on PATH; {advice}")
    if int(version[1]) < OLDEST_JAVA:
        raise NoJava(f"{java} is Java {version[1]}, too old for Kafka; {advice}")
    return Path(java).resolve()


def fetch_jars(listing: Path = _LIST) -> list[Path]:
    """Returns the path of each listed jar, and downloads those that are missing or damaged."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mcc-monitor" / "jars"
    lines = [line.split() for line in listing.read_text().splitlines() if not line.startswith("#")]
    jars = {_location(coordinates): digest for coordinates, digest in lines}
    missing = [jar for jar, digest in jars.items() if not _intact(cache / jar, digest)]
    if missing:
        log.info("Downloading Apache Kafka (45 MB) into %s", cache, extra={"action": "kafka_download"})
        repository = os.environ.get("MCC_MONITOR_MAVEN_URL") or MAVEN_CENTRAL
        client = httpx.Client(base_url=repository, follow_redirects=True, timeout=60)
        with client, ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda jar: _save(_download(client, jar, jars[jar]), cache / jar), missing))
    return [cache / jar for jar in jars]


def _location(coordinates: str) -> str:
    group, artifact, version = coordinates.split(":")
    return f"{group.replace('.', '/')}/{artifact}/{version}/{artifact}-{version}.jar"


def _intact(path: Path, digest: str) -> bool:
    return path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == digest


def _download(client: httpx.Client, jar: str, digest: str) -> bytes:
    try:
        response = client.get(jar)
    except httpx.HTTPError as error:
        problem = str(error)
    else:
        if hashlib.sha256(response.content).hexdigest() == digest:
            return response.content
        problem = "its SHA-256 sum is wrong" if response.is_success else f"HTTP {response.status_code}"
    raise MonitorError(
        f"Cannot download {Path(jar).name} from {client.base_url.host}: {problem}; "
        "try again, or set MCC_MONITOR_MAVEN_URL to a mirror of Maven Central"
    )


def _save(content: bytes, path: Path) -> None:
    # It is renamed into place, so that another process never sees half a file.
    path.parent.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=path.parent, delete=False) as part:
        part.write(content)
    Path(part.name).replace(path)
