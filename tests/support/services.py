"""Real servers on loopback, each started for the tests that need it."""

import shutil
import subprocess
from contextlib import contextmanager

from tests.support import free_port, is_listening, require, wait_until


@contextmanager
def _serving(command, port):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: is_listening(port) or server.poll() is not None)
            assert server.poll() is None, f"{command[0]} did not start"
            yield
        finally:
            server.kill()


@contextmanager
def redis_server():
    """Yields its URL."""
    require(shutil.which("redis-server"), "Redis (put redis-server on PATH)")
    port = free_port()
    with _serving(["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""], port):
        yield f"redis://127.0.0.1:{port}/0"


@contextmanager
def tinyproxy(folder, user, password):
    """Yields its port. It wants the password, and logs each request in ``folder / "proxy.log"``."""
    require(shutil.which("tinyproxy"), "a proxy (put tinyproxy on PATH)")
    port = free_port()
    (folder / "proxy.conf").write_text(
        f"Listen 127.0.0.1\nPort {port}\nTimeout 60\nMaxClients 300\nLogLevel Connect\n"
        f'LogFile "{folder}/proxy.log"\nBasicAuth {user} {password}\n'
    )
    with _serving(["tinyproxy", "-d", "-c", folder / "proxy.conf"], port):
        yield port


@contextmanager
def s3_server(folder):
    """Yields the environment that puts artifacts in a bucket, which is ``folder / "bucket"``."""
    found = shutil.which("rclone") and subprocess.run(
        ["rclone", "serve", "-h"], capture_output=True
    )
    require(found and b" s3 " in found.stdout, "an S3 server (put rclone 1.65 or later on PATH)")
    (folder / "bucket").mkdir(parents=True)
    port = free_port()
    options = ["--addr", f"127.0.0.1:{port}", "--auth-key", "test-key,test-secret", "--config", ""]
    with _serving(["rclone", "serve", "s3", str(folder), "--quiet", *options], port):
        yield {
            "NEXTPOLL_ARTIFACTS_URL": "s3://bucket/artifacts",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "test-key",
            "AWS_SECRET_ACCESS_KEY": "test-secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
