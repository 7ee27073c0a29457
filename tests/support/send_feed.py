#!/usr/bin/env python3
"""Plays someone else's feed: RTP packets of 200 bytes, whose numbers are given as FIRST-LAST or N.

The word `ssrc` starts a new sender, `sleep=SECONDS` pauses, and `junk=BYTES` sends that many zeros.
"""

import argparse
import socket
import struct
import time


def open_socket(group: str, source: str, ttl: int) -> socket.socket:
    if ":" in group:
        sender = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
        sender.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_HOPS, ttl)
    else:
        sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, ttl)
    sender.bind((source, 0))
    return sender


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group")
    parser.add_argument("source")
    parser.add_argument("steps", nargs="+")
    parser.add_argument("--port", type=int, default=5004)
    parser.add_argument("--rate", type=float, default=2000)
    parser.add_argument("--ttl", type=int, default=8)
    options = parser.parse_args()
    sender = open_socket(options.group, options.source, options.ttl)
    target = (options.group, options.port)
    ssrc = 1
    print("sending", flush=True)
    for step in options.steps:
        name, _, value = step.partition("=")
        if name == "ssrc":
            ssrc += 1
        elif name == "sleep":
            time.sleep(float(value))
        elif name == "junk":
            sender.sendto(bytes(int(value)), target)
        else:
            first, _, last = step.partition("-")
            began = time.monotonic()
            for count, number in enumerate(range(int(first), int(last or first) + 1)):
                time.sleep(max(began + count / options.rate - time.monotonic(), 0))
                header = struct.pack("!BBHII", 0x80, 96, number % 65536, number, ssrc)
                sender.sendto(header.ljust(200, b"."), target)


main()
