"""Runs the fabric. Each connection to its control socket brings one line for `Fabric.obey`, and takes the reply."""

from __future__ import annotations

import argparse
import os
import select
import socket
import sys
from pathlib import Path

from .formats import FIRST_UPLINK, SWITCH_PORTS
from .topology import ETHERTYPE, Fabric

CONTROL_ADDRESS = "\0softib"  # Abstract, so each network namespace has its own.
SO_RCVBUFFORCE = 33


def serve(options: argparse.Namespace) -> None:
    wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    wire.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 256 << 20)
    wire.bind((options.interface, ETHERTYPE))
    control = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
    control.bind(CONTROL_ADDRESS)
    control.listen()
    fabric = Fabric(wire, options.hosts, options.leaves, options.spines)
    if options.pidfile:
        if child := os.fork():
            options.pidfile.write_text(f"{child}\n")
            return
        os.setsid()
    while True:
        ready = select.select([wire, control], [], [])[0]
        if wire in ready:
            fabric.take_frame(wire.recv(9000))
        if control in ready:
            try:
                with control.accept()[0] as client:
                    client.settimeout(5)
                    client.sendall(fabric.obey(client.recv(4096).decode(errors="replace").split()).encode())
            except OSError as error:
                print(f"control: {error}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interface", default="sw")
    parser.add_argument("--hosts", type=int, required=True, choices=range(1, FIRST_UPLINK))
    parser.add_argument("--leaves", type=int, default=1, choices=range(1, FIRST_UPLINK))
    parser.add_argument("--spines", type=int, default=1, choices=range(1, SWITCH_PORTS - FIRST_UPLINK + 2))
    parser.add_argument("--pidfile", type=Path, help="go into the background, once ready")
    serve(parser.parse_args())


if __name__ == "__main__":
    main()
