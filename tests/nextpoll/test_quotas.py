import random

from nextpoll.quotas import Allowance, Bucket

ALLOWED = 12


def sent_in_a_window(bucket, draw, workers):
    """Workers send while the bucket has room. Requests and answers overtake one another."""
    bucket.remaining, first, arrived = None, bucket.sent, 0
    going, coming = [], []
    while True:
        left = ALLOWED - (bucket.sent - first) if bucket.remaining is None else bucket.remaining
        may_send = left > 0 and len(going) + len(coming) < workers
        steps = ["send"] * may_send + ["arrive"] * len(going) + ["hear"] * len(coming)
        if not steps:
            return bucket.sent - first
        match draw.choice(steps):
            case "send":
                going.append(bucket.take())
            case "arrive":
                arrived += 1
                number = going.pop(draw.randrange(len(going)))
                coming.append((Allowance("requests", ALLOWED - arrived, 60), number))
            case "hear":
                bucket.hear(*coming.pop(draw.randrange(len(coming))))


def test_requests_that_overtake_one_another_never_pass_the_limit():
    for seed in range(500):
        draw, bucket = random.Random(seed), Bucket()
        for _ in range(3):
            assert sent_in_a_window(bucket, draw, draw.randint(1, 6)) <= ALLOWED, seed


def test_requests_that_get_no_answer_are_forgotten():
    bucket = Bucket()
    for _ in range(1000):
        bucket.take()

    windows = [sent_in_a_window(bucket, random.Random(0), workers=1) for _ in range(2)]

    assert windows[0] >= ALLOWED - 8 and windows[1] == ALLOWED
