"""The leaves, spines and cables, and the changes that can be made to them."""

from __future__ import annotations

import socket
import struct
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from .adapter import FRAME_PACKET, Adapter
from .formats import FIRST_UPLINK, MTU_CODES, SPEED_CODES, WIDTH_CODES, Packet, PortInfo, State
from .node import Node
from .port import Cable, Port
from .switch import Switch

ETHERTYPE = 0x88B5
FABRIC_MAC = bytes.fromhex("0200000000fe")
GUEST_MAC_PREFIX = bytes.fromhex("5254000000")


class Fabric:
    """Guest i is on port i of a leaf, taking the leaves in turn. Every leaf has a link to every spine."""

    def __init__(self, wire: socket.socket, hosts: int, leaves: int, spines: int) -> None:
        self.wire = wire
        self.last_managed = time.monotonic()
        leaf = [Switch(f"leaf{i + 1}", 0x0200000000000101 + i) for i in range(leaves)]
        spine = [Switch(f"spine{i + 1}", 0x0200000000000201 + i) for i in range(spines if leaves > 1 else 0)]
        self.adapters: dict[bytes, Adapter] = {}
        for i in range(1, hosts + 1):
            mac = GUEST_MAC_PREFIX + bytes([i])
            self.adapters[mac] = Adapter(f"node{i}", self._sender_to(mac))
            self._connect(self.adapters[mac].own_port, leaf[(i - 1) % leaves].ports[i])
        for i, lower in enumerate(leaf):
            for j, upper in enumerate(spine):
                self._connect(lower.ports[FIRST_UPLINK + j], upper.ports[i + 1])
        nodes: list[Node] = [*self.adapters.values(), *leaf, *spine]
        self.ports = {str(port): port for node in nodes for port in node.ports.values() if port.peer}

    def _sender_to(self, mac: bytes) -> Callable[[bytes], None]:
        header = mac + FABRIC_MAC + ETHERTYPE.to_bytes(2, "big")

        def send(body: bytes) -> None:
            try:
                self.wire.send(header + body)
            except OSError as error:  # One stalled guest must not stop the others.
                print(f"to {mac.hex(':')}: {error}", file=sys.stderr)

        return send

    @staticmethod
    def _connect(one: Port, other: Port) -> None:
        one.peer, other.peer = other, one
        one.retrain()

    def take_frame(self, frame: bytes) -> None:
        adapter = self.adapters.get(frame[6:12])
        try:
            if adapter:
                if frame[14:16] != FRAME_PACKET or Packet(frame[16:]).is_for_managers():
                    self.last_managed = time.monotonic()
                adapter.from_host(frame[14:16], frame[16:])
        except (struct.error, RecursionError) as error:  # A runt, or a loop in the forwarding tables.
            print(f"from {frame[6:12].hex(':')}: {error}", file=sys.stderr)

    def describe(self) -> Iterator[str]:
        for name, port in self.ports.items():
            mtu = 128 << PortInfo.MTU.get(port.info)
            yield (
                f"{name:9} to {port.peer!s:9} {port.state.name:6} width={port.cable.width} "
                f"speed={port.cable.speed} mtu={mtu} loss={port.cable.loss:g}"
            )

    def change(self, name: str, settings: list[str]) -> None:
        port = self.ports.get(name)
        if port is None or port.peer is None:
            raise ValueError(f"no link at {name}; there are {', '.join(self.ports)}")
        cable, mtu = port.cable, None
        for setting in settings:
            match setting.split("="):
                case ["up" | "down"]:
                    cable = replace(cable, plugged=setting == "up")
                case ["width", value] if int(value) in WIDTH_CODES:
                    cable = replace(cable, width=int(value))
                case ["speed", value] if value in SPEED_CODES:
                    cable = replace(cable, speed=value)
                case ["loss", value] if 0 <= float(value) <= 100:
                    cable = replace(cable, loss=float(value))
                case ["mtu", value] if int(value) in MTU_CODES:
                    mtu = MTU_CODES[int(value)]
                case _:
                    raise ValueError(f"bad setting {setting}")
        only_loss_changed = mtu is None and replace(cable, loss=0) == replace(port.cable, loss=0)
        port.cable = port.peer.cable = cable
        if mtu:
            port.limit_mtu(mtu)
        if not only_loss_changed:
            port.retrain()

    def repair(self) -> None:
        """Makes every link as it was at the start. Only those that differ retrain."""
        for name, port in self.ports.items():
            if port.disabled:
                port.disabled = False
                port.retrain()
            if port.cable != Cable():
                self.change(name, ["up", f"width={Cable.width}", f"speed={Cable.speed}", "loss=0"])
            if PortInfo.MTU_CAP.get(port.info) != max(MTU_CODES.values()):
                self.change(name, [f"mtu={max(MTU_CODES)}"])

    def progress(self) -> str:
        """The ports that wait for a manager, and the milliseconds since one was last spoken to or heard."""
        waiting = sum(port.state in (State.INIT, State.ARMED) for port in self.ports.values())
        return f"{waiting} {(time.monotonic() - self.last_managed) * 1000:.0f}"

    def obey(self, words: list[str]) -> str:
        try:
            match words:
                case []:
                    return "\n".join(self.describe())
                case ["progress"]:
                    return self.progress()
                case ["repair"]:
                    self.repair()
                case [names, *settings]:
                    for name in names.split(","):
                        self.change(name, settings)
        except ValueError as error:
            return f"error: {error}"
        return ""
