"""An adapter's firmware, and its frames to and from the driver in a guest."""

from __future__ import annotations

import struct
from collections.abc import Callable
from enum import IntFlag

from .formats import (
    FIRST_MLID,
    IS_SM,
    SPEED_CODES,
    WIDTH_CODES,
    Attribute,
    Packet,
    PortInfo,
    State,
)
from .node import Node
from .port import Port

FRAME_PACKET, FRAME_REPORT, FRAME_SETTINGS = b"\0\0", b"\0\1", b"\0\2"
REPORT = struct.Struct("!IIQQHH?64s256s")
SETTINGS = struct.Struct("!IHH10B8s64s64s256s")


class Order(IntFlag):
    """What a Set of PortInfo asks the adapter's driver to do, once."""

    NONE = 0
    REREGISTER = 1
    CLEAR_PKEY_VIOLATIONS = 2
    CLEAR_QKEY_VIOLATIONS = 4


class Adapter(Node):
    """The part of an adapter that is below its driver."""

    node_type = 1

    def __init__(self, name: str, to_host: Callable[[bytes], None]) -> None:
        super().__init__(name, range(1, 2))
        self.to_host = to_host
        self.orders = Order.NONE

    def link_changed(self) -> None:
        self._send_settings()

    def originate(self, packet: Packet) -> None:
        # A switch never sends a packet back, so an adapter copies its own multicast to itself.
        local = self.own_port.owns(packet.dlid)
        if not local:
            self.own_port.transmit(packet)
        if local or (packet.multicast and self.own_port.state == State.ACTIVE):
            self.to_host(FRAME_PACKET + packet.data)

    def receive(self, packet: Packet, port: Port) -> None:
        if packet.dlid >= FIRST_MLID or port.owns(packet.dlid):
            self.to_host(FRAME_PACKET + packet.data)

    def from_host(self, kind: bytes, body: bytes) -> None:
        if kind == FRAME_PACKET:
            self.originate(Packet(body))
        elif kind == FRAME_REPORT:
            self._take_report(body)

    def _take_report(self, body: bytes) -> None:
        (
            token,
            capabilities,
            self.node_guid,
            self.port_guid,
            bad_pkeys,
            bad_qkeys,
            powered,
            self.description,
            question,
        ) = REPORT.unpack_from(body)
        port = self.own_port
        if powered != self.powered:
            self.powered = powered
            port.retrain()
            if not powered:
                port.power_on()
        sm_came_or_went = (capabilities ^ PortInfo.CAPABILITIES.get(port.info)) & IS_SM
        PortInfo.CAPABILITIES.put(port.info, capabilities)
        PortInfo.PKEY_VIOLATIONS.put(port.info, bad_pkeys)
        PortInfo.QKEY_VIOLATIONS.put(port.info, bad_qkeys)
        if sm_came_or_went:
            self.trap(4, 144, struct.pack("!2xH2xI", port.lid, capabilities))
        if token:
            mad = bytearray(question)
            self.answer(mad, port)
            self._send_settings(token, bytes(mad))

    def subnet_attribute(self, attribute: int, modifier: int, new: bytes | None, arrival: Port) -> bytes:
        data = super().subnet_attribute(attribute, modifier, new, arrival)
        if new and attribute == Attribute.PORT_INFO:
            if PortInfo.REREGISTER.get(new):
                self.orders |= Order.REREGISTER
            if not PortInfo.PKEY_VIOLATIONS.get(new):
                self.orders |= Order.CLEAR_PKEY_VIOLATIONS
            if not PortInfo.QKEY_VIOLATIONS.get(new):
                self.orders |= Order.CLEAR_QKEY_VIOLATIONS
        return data

    def _send_settings(self, token: int = 0, mad: bytes = b"") -> None:
        port, info = self.own_port, self.own_port.info
        self.to_host(
            FRAME_SETTINGS
            + SETTINGS.pack(
                token,
                port.lid,
                PortInfo.SM_LID.get(info),
                port.lmc,
                PortInfo.SM_SL.get(info),
                port.state,
                port.physical(),
                PortInfo.MTU_CAP.get(info),
                PortInfo.MTU.get(info),
                WIDTH_CODES[port.cable.width],
                SPEED_CODES[port.cable.speed][2],
                PortInfo.SUBNET_TIMEOUT.get(info),
                self.orders,
                PortInfo.PREFIX.get(info).to_bytes(8, "big"),
                self.subnet_attribute(Attribute.GUID_INFO, 0, None, port),
                struct.pack("!32H", *port.pkeys),
                mad,
            )
        )
        self.orders = Order.NONE
