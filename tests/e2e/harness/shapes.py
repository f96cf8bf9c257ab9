"""The kinds of record that benchmarks and tests send, each made from the lines of a log."""

import itertools
import random
from collections.abc import Callable, Iterator, Sequence

from harness.records import Record

Shape = Callable[[int, str, random.Random], Record]

_PHRASES = (
    "ユーザーの認証に失敗しました",
    "接続がタイムアウトしました",
    "订单已成功创建",
    "无法连接到数据库",
    "Не удалось обработать запрос",  # noqa: RUF001
    "Платёж успешно завершён",
    "결제가 완료되었습니다",
    "Größe der Warteschlange überschritten",
    "requête traitée avec succès",
    "déploiement terminé 🚀",
)


def _line(number: int, line: str, rng: random.Random) -> Record:
    return {"log": line}


def _kubernetes(number: int, line: str, rng: random.Random) -> Record:
    """As the tail input and the kubernetes filter leave it. A pod writes 500 lines in a row."""
    pod = random.Random(number // 500)
    app = pod.choice(["checkout", "frontend", "payments", "search"])
    template = pod.randbytes(5).hex()
    return {
        "time": f"2023-11-14T22:{number // 6000 % 60:02}:{number // 100 % 60:02}"
        f".{rng.randrange(10**9):09}Z",
        "stream": "stdout",
        "_p": "F",
        "log": line,
        "kubernetes": {
            "pod_name": f"{app}-{template}-{pod.randbytes(3).hex()[:5]}",
            "namespace_name": "production",
            "pod_id": pod.randbytes(16).hex("-", 4),
            "labels": {"app": app, "pod-template-hash": template, "version": "v1.42.0"},
            "annotations": {"prometheus.io/scrape": "true", "prometheus.io/port": "9090"},
            "host": f"ip-10-0-{pod.randrange(256)}-{pod.randrange(256)}.ec2.internal",
            "container_name": app,
            "docker_id": pod.randbytes(32).hex(),
            "container_image": f"registry.example.com/shop/{app}:1.42.0",
        },
    }


def _numbers(number: int, line: str, rng: random.Random) -> Record:
    """Six integers and six floats, half of them rounded."""
    return {
        "log": "sample",
        "sequence": number,
        "status": rng.choice([200, 200, 304, 404]),
        "bytes_in": rng.randrange(2_000),
        "bytes_out": rng.randrange(5_000_000),
        "rss": rng.randrange(2**33),
        "offset": rng.randrange(-500, 500),
        "cpu": round(rng.uniform(0, 100), 2),
        "load": round(rng.uniform(0, 8), 2),
        "duration": round(rng.expovariate(20), 6),
        "latitude": rng.uniform(-90, 90),
        "longitude": rng.uniform(-180, 180),
        "score": rng.random(),
    }


def _unicode(number: int, line: str, rng: random.Random) -> Record:
    """About three quarters of the text's bytes are beyond ASCII."""
    return {"log": f"{line[:24]} {' '.join(rng.choices(_PHRASES, k=5))} id={rng.randrange(10**6)}"}


def _tiny(number: int, line: str, rng: random.Random) -> Record:
    return {"log": line[:8]}


def _flat(number: int, line: str, rng: random.Random) -> Record:
    return {"log": line} | {f"field_{n}": word for n, word in enumerate(line.split()[:12])}


def _nested(number: int, line: str, rng: random.Random) -> Record:
    record: Record = {"log": line}
    for depth in range(20):
        record = {"depth": depth, "tags": [number, True], "inner": record}
    return record


SHAPES: dict[str, Shape] = {
    shape.__name__[1:]: shape
    for shape in (_line, _kubernetes, _numbers, _unicode, _tiny, _flat, _nested)
}


def shaped(shape: str, lines: Sequence[str]) -> Iterator[Record]:
    rng = random.Random(0)
    for number, line in enumerate(itertools.cycle(lines)):
        yield SHAPES[shape](number, line, rng)
