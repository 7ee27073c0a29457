"""A port, with its cable, its partition checks and its counters."""

from __future__ import annotations

import random
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .formats import (
    FULL_MEMBER,
    MAX_HEADER_BYTES,
    PKEY_SLOTS,
    SPEED_CODES,
    WIDTH_CODES,
    Invalid,
    Packet,
    Physical,
    PortInfo,
    State,
)

if TYPE_CHECKING:
    from .node import Node


@dataclass(frozen=True)
class Cable:
    plugged: bool = True
    width: int = 4
    speed: str = "edr"
    loss: float = 0.0  # Percent, in each direction.


class Port:
    def __init__(self, node: Node, number: int) -> None:
        self.node, self.number = node, number
        self.peer: Port | None = None
        self.cable = Cable()
        self.counters: Counter[str] = Counter()
        self.info = bytearray(64)
        self.power_on()

    def power_on(self) -> None:
        self.state = State.DOWN
        self.disabled = False
        self.pkeys = [0xFFFF] + [0] * (PKEY_SLOTS - 1)
        self.info[:] = bytes(64)
        for field, value in PortInfo.AT_POWER_ON.items():
            field.put(self.info, value)
        self._cache()

    def _cache(self) -> None:
        """Copies out what every packet needs, since a Field is slow to read."""
        self.lid, self.lmc = PortInfo.LID.get(self.info), PortInfo.LMC.get(self.info)
        self.max_bytes = (128 << PortInfo.MTU.get(self.info)) + MAX_HEADER_BYTES
        self.checks_inbound = PortInfo.ENFORCE_INBOUND.get(self.info)
        self.checks_outbound = PortInfo.ENFORCE_OUTBOUND.get(self.info)

    def __str__(self) -> str:
        return self.node.name if len(self.node.ports) == 1 else f"{self.node.name}:{self.number}"

    def owns(self, lid: int) -> bool:
        return self.lid != 0 and lid >> self.lmc == self.lid >> self.lmc

    def physical(self) -> Physical:
        if self.disabled:
            return Physical.DISABLED
        return Physical.POLLING if self.state == State.DOWN else Physical.LINK_UP

    def limit_mtu(self, code: int) -> None:
        PortInfo.MTU_CAP.put(self.info, code)
        PortInfo.MTU.put(self.info, code)
        self._cache()

    def retrain(self) -> None:
        """Takes the link down, and up to INIT if it can. The subnet manager does the rest."""
        if self.peer is None:
            return
        ends = (self, self.peer)
        if self.state != State.DOWN:
            for end in ends:
                end.state = State.DOWN
                end.counters["link_downed"] += 1
            for end in ends:
                end.node.link_changed()
        if self.cable.plugged and all(end.node.powered and not end.disabled for end in ends):
            for end in ends:
                end.state = State.INIT
            for end in ends:
                end.node.link_changed()

    def get_info(self, local_port: int) -> bytes:
        speed, extended_speed, _ = SPEED_CODES[self.cable.speed]
        width = WIDTH_CODES[self.cable.width]
        widths = WIDTH_CODES[1] | WIDTH_CODES[4] | width  # So only a narrowed link looks degraded.
        info = bytearray(self.info)
        for field, value in (
            (PortInfo.LOCAL_PORT, local_port),
            (PortInfo.STATE, self.state),
            (PortInfo.PHYSICAL, self.physical()),
            (PortInfo.WIDTH, width),
            (PortInfo.WIDTH_SUPPORTED, widths),
            (PortInfo.WIDTH_ENABLED, widths),
            (PortInfo.SPEED, speed),
            (PortInfo.EXT_SPEED, extended_speed),
        ):
            field.put(info, value)
        return bytes(info)

    def set_info(self, new: bytes) -> None:
        state, physical = PortInfo.STATE.get(new), PortInfo.PHYSICAL.get(new)
        if state > State.DOWN and (state > State.ACTIVE or self.state not in (state - 1, state)):
            raise Invalid
        if PortInfo.MTU.get(new) > PortInfo.MTU_CAP.get(self.info):
            raise Invalid
        for field in PortInfo.WRITABLE + PortInfo.WRITABLE_UNLESS_ZERO:
            if field.get(new) or field in PortInfo.WRITABLE:
                field.put(self.info, field.get(new))
        self._cache()
        if physical in (Physical.POLLING, Physical.DISABLED):
            self.disabled = physical == Physical.DISABLED
            self.retrain()
        elif state == State.DOWN:
            self.retrain()
        elif state >= State.ARMED:
            self.state = State(state)

    def transmit(self, packet: Packet) -> None:
        needed = State.INIT if packet.management else State.ACTIVE
        if self.peer is None or self.state < needed or len(packet.data) > self.max_bytes:
            self.counters["xmit_discards"] += 1
        elif self.checks_outbound and not packet.management and not self._may_receive(packet.pkey):
            self.counters["xmit_constraint"] += 1
        else:
            self._count(packet, "xmit")
            self.peer.receive(packet)

    def receive(self, packet: Packet) -> None:
        if self.cable.loss and random.random() * 100 < self.cable.loss:
            self.counters["rcv_errors"] += 1
        elif self.checks_inbound and not packet.management and not self.peer_may_send(packet.pkey):
            self.counters["rcv_constraint"] += 1
        elif packet.management or self.state >= State.ARMED:
            self._count(packet, "rcv")
            self.node.receive(packet, self)

    # A switch port that enforces partitions holds the table of the adapter that it faces.
    def _may_receive(self, pkey: int) -> bool:
        return pkey & ~FULL_MEMBER != 0 and (pkey | FULL_MEMBER in self.pkeys or pkey ^ FULL_MEMBER in self.pkeys)

    def peer_may_send(self, pkey: int) -> bool:
        return pkey & ~FULL_MEMBER != 0 and (pkey | FULL_MEMBER in self.pkeys or pkey in self.pkeys)

    def _count(self, packet: Packet, way: str) -> None:
        self.counters[way + "_packets"] += 1
        self.counters[way + "_words"] += len(packet.data) // 4
        self.counters[way + ("_multicast" if packet.multicast else "_unicast")] += 1
