"""A kazoo client that obeys test_recipes.py."""

import sys

from kazoo.client import KazooClient

client = KazooClient(sys.argv[1])
client.start()
for line in sys.stdin:
    command, path = line.split()
    if command == "lock":
        lock = client.Lock(path, extra_lock_patterns=["-lock-"])
        lock.acquire()
    else:
        lock.release()
    print("done", flush=True)
client.stop()
