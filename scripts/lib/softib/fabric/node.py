"""The management agents of a node."""

from __future__ import annotations

import random
import struct

from .formats import (
    CLASS_PORT_INFO,
    COUNTER_LAYOUTS,
    MAD_BYTES,
    PERFORMANCE_CLASS_INFO,
    PKEY_SLOTS,
    Attribute,
    Class,
    Invalid,
    Mad,
    Method,
    Packet,
    PortInfo,
    Unsupported,
)
from .port import Port


class Node:
    """The management agents that switches and adapters have in common."""

    node_type: int

    def __init__(self, name: str, port_numbers: range) -> None:
        self.name = name
        self.description = name.encode()
        self.node_guid = self.port_guid = 0
        self.powered = False
        self.ports = {number: Port(self, number) for number in port_numbers}
        self.own_port = self.ports[port_numbers[0]]  # The one with the LID.
        self.tables: dict[tuple[int, int], bytes] = {}

    def receive(self, packet: Packet, port: Port) -> None:
        raise NotImplementedError

    def originate(self, packet: Packet) -> None:
        raise NotImplementedError

    def link_changed(self) -> None:
        raise NotImplementedError

    def port(self, number: int) -> Port:
        if number == 0:
            return self.own_port
        if number not in self.ports:
            raise Invalid
        return self.ports[number]

    def answer(self, mad: bytearray, arrival: Port) -> None:
        """Turns a Get or a Set into its response."""
        attribute, modifier = Mad.ATTRIBUTE.get(mad), Mad.MODIFIER.get(mad)
        data = bytes(mad[Mad.DATA : Mad.INITIAL_PATH])
        setting = Mad.METHOD.get(mad) == Method.SET
        try:
            if Mad.CLASS.get(mad) == Class.PERFORMANCE:
                data = self.performance_attribute(attribute, data, setting)
            elif Mad.CLASS.get(mad) in (Class.LID_ROUTED, Class.DIRECTED):
                data = self.subnet_attribute(attribute, modifier, data if setting else None, arrival)
            else:
                raise Unsupported
            mad[Mad.DATA : Mad.INITIAL_PATH] = data.ljust(64, b"\0")
        except (Unsupported, Invalid) as refusal:
            Mad.STATUS.put(mad, refusal.status)
        Mad.METHOD.put(mad, Method.RESPONSE)
        Mad.RETURNING.put(mad, Mad.CLASS.get(mad) == Class.DIRECTED)

    def subnet_attribute(self, attribute: int, modifier: int, new: bytes | None, arrival: Port) -> bytes:
        """Stores `new` if this is a Set, and returns the attribute as it then is."""
        match attribute:
            case Attribute.NODE_DESCRIPTION:
                return self.description
            case Attribute.NODE_INFO:
                return struct.pack(
                    "!4B3Q2HIB3s",
                    1,
                    1,
                    self.node_type,
                    max(self.ports),
                    self.node_guid,
                    self.node_guid,
                    self.port_guid,
                    PKEY_SLOTS,
                    0,
                    0,
                    arrival.number,
                    b"\xff" * 3,
                )
            case Attribute.PORT_INFO:
                port = self.port(modifier & 0xFF)
                if new:
                    port.set_info(new)
                return port.get_info(arrival.number)
            case Attribute.PKEY_TABLE:
                port = self.port(modifier >> 16)
                if modifier & 0xFFFF:
                    raise Invalid
                if new:
                    port.pkeys = list(struct.unpack("!32H", new))
                return struct.pack("!32H", *port.pkeys)
            case Attribute.GUID_INFO:
                if modifier:
                    raise Invalid
                return self.port_guid.to_bytes(8, "big") + self.table(attribute, modifier, new)[8:]
            case Attribute.SL_TO_VL | Attribute.VL_ARBITRATION:
                return self.table(attribute, modifier, new)
        raise Unsupported

    def table(self, attribute: int, modifier: int, new: bytes | None) -> bytes:
        if new:
            self.tables[attribute, modifier] = new
        return self.tables.get((attribute, modifier), bytes(64))

    def performance_attribute(self, attribute: int, request: bytes, clearing: bool) -> bytes:
        if attribute == CLASS_PORT_INFO:
            return PERFORMANCE_CLASS_INFO
        if attribute not in COUNTER_LAYOUTS:
            raise Unsupported
        number, selected = struct.unpack_from("!xBH", request)
        counters = self.port(number).counters
        data = bytearray(request[:4].ljust(64, b"\0"))
        for name, (bit, field) in COUNTER_LAYOUTS[attribute].items():
            if clearing and selected >> bit & 1:
                counters[name] = 0
            field.put(data, min(counters[name], (1 << field.bits) - 1))
        return bytes(data)

    def trap(self, severity: int, number: int, details: bytes) -> None:
        lid, sm_lid = self.own_port.lid, PortInfo.SM_LID.get(self.own_port.info)
        if not sm_lid:
            return
        header = struct.pack("!4B4xQH", 1, Class.LID_ROUTED, 1, Method.TRAP, random.getrandbits(32), Attribute.NOTICE)
        notice = struct.pack("!BxHHH2x", 0x80 | severity, self.node_type, number, lid) + details
        mad = bytearray((header.ljust(Mad.DATA, b"\0") + notice).ljust(MAD_BYTES, b"\0"))
        self.originate(Packet.of_mad(mad, sm_lid, lid))
