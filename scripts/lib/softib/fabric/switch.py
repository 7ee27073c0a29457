"""A switch, which forwards by the tables that the subnet manager gives it."""

from __future__ import annotations

import struct

from .formats import (
    FIRST_MLID,
    FULL_MEMBER,
    MAX_LIDS,
    MAX_MLIDS,
    PERMISSIVE_LID,
    PKEY_SLOTS,
    SWITCH_CAPABILITIES,
    SWITCH_PORTS,
    Attribute,
    Class,
    Invalid,
    Mad,
    Method,
    Packet,
    PortInfo,
    State,
    SwitchInfo,
)
from .node import Node
from .port import Port


class Switch(Node):
    node_type = 2

    def __init__(self, name: str, guid: int) -> None:
        super().__init__(name, range(SWITCH_PORTS + 1))
        self.node_guid = self.port_guid = guid
        self.powered = True
        self.own_port.state = State.ACTIVE
        PortInfo.CAPABILITIES.put(self.own_port.info, SWITCH_CAPABILITIES)
        self.linear = bytearray(b"\xff" * MAX_LIDS)
        self.multicast = [0] * MAX_MLIDS
        self.info = bytearray(64)
        for field, value in (
            (SwitchInfo.LINEAR_CAP, MAX_LIDS),
            (SwitchInfo.MULTICAST_CAP, MAX_MLIDS),
            (SwitchInfo.PARTITION_CAP, PKEY_SLOTS),
            (SwitchInfo.ENFORCEMENT_CAP, 3),
        ):
            field.put(self.info, value)

    def link_changed(self) -> None:
        SwitchInfo.PORT_STATE_CHANGE.put(self.info, 1)
        self.trap(1, 128, struct.pack("!H", self.own_port.lid))

    def originate(self, packet: Packet) -> None:
        self.receive(packet, self.own_port)

    def receive(self, packet: Packet, port: Port) -> None:
        if packet.dlid == PERMISSIVE_LID:
            self._follow_directed_route(packet, port)
        elif packet.multicast:
            index = packet.dlid - FIRST_MLID
            members = self.multicast[index] if index < MAX_MLIDS else 0
            for number in range(1, members.bit_length()):
                if members >> number & 1 and number != port.number and number in self.ports:
                    self.ports[number].transmit(packet)
        elif self.own_port.owns(packet.dlid):
            self._serve(packet, port)
        else:
            way_out = self.ports.get(self.linear[packet.dlid]) if packet.dlid < MAX_LIDS else None
            if way_out is None or way_out is port:
                port.counters["relay_errors"] += 1
            else:
                way_out.transmit(packet)

    def _serve(self, packet: Packet, port: Port) -> None:
        request = packet.mad()
        if request and Mad.METHOD.get(request[0]) in (Method.GET, Method.SET):
            mad, qp = request
            self.answer(mad, port)
            self.originate(Packet.of_mad(mad, packet.slid, packet.dlid, qp, packet.pkey | FULL_MEMBER))

    def _follow_directed_route(self, packet: Packet, port: Port) -> None:
        request = packet.mad()
        if not request or Mad.CLASS.get(request[0]) != Class.DIRECTED:
            return
        mad = request[0]
        hop, hops = Mad.HOP_POINTER.get(mad), Mad.HOP_COUNT.get(mad)
        if not 1 <= hop <= hops < 64:
            return
        if Mad.RETURNING.get(mad):
            hop -= 1
            way_out = mad[Mad.RETURN_PATH + hop]
        else:
            mad[Mad.RETURN_PATH + hop] = port.number
            if hop == hops:
                self.answer(mad, port)
                way_out = port.number
            else:
                hop += 1
                way_out = mad[Mad.INITIAL_PATH + hop]
        Mad.HOP_POINTER.put(mad, hop)
        if way_out in self.ports:
            self.ports[way_out].transmit(Packet.of_mad(mad, PERMISSIVE_LID, PERMISSIVE_LID))

    def subnet_attribute(self, attribute: int, modifier: int, new: bytes | None, arrival: Port) -> bytes:
        match attribute:
            case Attribute.SWITCH_INFO:
                if new:
                    for field in (SwitchInfo.LINEAR_TOP, SwitchInfo.LIFETIME):
                        field.put(self.info, field.get(new))
                    if SwitchInfo.PORT_STATE_CHANGE.get(new):  # Writing 1 clears it.
                        SwitchInfo.PORT_STATE_CHANGE.put(self.info, 0)
                return bytes(self.info)
            case Attribute.LINEAR_FORWARDING:
                block = self._block(modifier, 64, MAX_LIDS)
                if new:
                    self.linear[block] = new
                return bytes(self.linear[block])
            case Attribute.MULTICAST_FORWARDING:
                block = self._block(modifier, 32, MAX_MLIDS)
                if new:
                    self.multicast[block] = struct.unpack("!32H", new)
                return struct.pack("!32H", *self.multicast[block])
        return super().subnet_attribute(attribute, modifier, new, arrival)

    @staticmethod
    def _block(number: int, size: int, capacity: int) -> slice:
        if number * size >= capacity:
            raise Invalid
        return slice(number * size, (number + 1) * size)
