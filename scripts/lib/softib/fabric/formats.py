"""The layouts and codes of InfiniBand's packets and management attributes."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from enum import IntEnum

LRH = struct.Struct("!BBHHH")
BTH_DETH = struct.Struct("!BBHIIII")

GRH_BYTES, MAD_BYTES, ICRC_BYTES = 40, 256, 4
MAX_HEADER_BYTES = 126  # A link takes packets of its MTU and this much more.
MANAGEMENT_VL = 15
FIRST_MLID, PERMISSIVE_LID = 0xC000, 0xFFFF
FULL_MEMBER, PKEY_SLOTS = 0x8000, 32
QP1_QKEY, UD_SEND_ONLY = 0x80010000, 0x64
SWITCH_PORTS, FIRST_UPLINK, MAX_LIDS, MAX_MLIDS = 12, 10, 1024, 1024
IS_SM, SWITCH_CAPABILITIES = 0x2, 0x4848  # Traps, SL mapping, system GUID, extended speeds.

WIDTH_CODES = {1: 1, 4: 2, 8: 4, 12: 8}
MTU_CODES = {256: 1, 512: 2, 1024: 3, 2048: 4, 4096: 5}
# LinkSpeedActive, LinkSpeedExtActive, and the kernel's enum ib_port_speed.
SPEED_CODES = {"sdr": (1, 0, 1), "ddr": (2, 0, 2), "qdr": (4, 0, 4), "fdr": (4, 1, 16), "edr": (4, 2, 32)}


class State(IntEnum):
    DOWN = 1
    INIT = 2
    ARMED = 3
    ACTIVE = 4


class Physical(IntEnum):
    POLLING = 2
    DISABLED = 3
    LINK_UP = 5


class Class(IntEnum):
    LID_ROUTED = 0x01
    ADMINISTRATION = 0x03
    PERFORMANCE = 0x04
    DIRECTED = 0x81


class Method(IntEnum):
    GET = 0x01
    SET = 0x02
    TRAP = 0x05
    RESPONSE = 0x81


class Attribute(IntEnum):
    NOTICE = 0x02
    NODE_DESCRIPTION = 0x10
    NODE_INFO = 0x11
    SWITCH_INFO = 0x12
    GUID_INFO = 0x14
    PORT_INFO = 0x15
    PKEY_TABLE = 0x16
    SL_TO_VL = 0x17
    VL_ARBITRATION = 0x18
    LINEAR_FORWARDING = 0x19
    MULTICAST_FORWARDING = 0x1B


class Unsupported(Exception):
    status = 0x0C


class Invalid(Exception):
    status = 0x1C


@dataclass(frozen=True)
class Field:
    """Some bits of an attribute, placed as the specification's tables place them."""

    offset: int
    bits: int

    def _span(self) -> tuple[slice, int]:
        end = self.offset + self.bits
        return slice(self.offset // 8, (end + 7) // 8), -end % 8

    def get(self, data: bytes | bytearray) -> int:
        span, shift = self._span()
        return int.from_bytes(data[span], "big") >> shift & ((1 << self.bits) - 1)

    def put(self, data: bytearray, value: int) -> None:
        span, shift = self._span()
        rest = int.from_bytes(data[span], "big") & ~(((1 << self.bits) - 1) << shift)
        data[span] = (rest | value << shift).to_bytes(span.stop - span.start, "big")


class Mad:
    CLASS, METHOD, RETURNING, STATUS = Field(8, 8), Field(24, 8), Field(32, 1), Field(33, 15)
    HOP_POINTER, HOP_COUNT = Field(48, 8), Field(56, 8)
    ATTRIBUTE, MODIFIER = Field(128, 16), Field(160, 32)
    DATA, INITIAL_PATH, RETURN_PATH = 64, 128, 192  # In bytes.


class PortInfo:
    M_KEY, PREFIX, LID, SM_LID = Field(0, 64), Field(64, 64), Field(128, 16), Field(144, 16)
    CAPABILITIES, M_KEY_LEASE, LOCAL_PORT = Field(160, 32), Field(208, 16), Field(224, 8)
    WIDTH_ENABLED, WIDTH_SUPPORTED, WIDTH = Field(232, 8), Field(240, 8), Field(248, 8)
    SPEED_SUPPORTED, STATE, PHYSICAL, DOWN_DEFAULT = Field(256, 4), Field(260, 4), Field(264, 4), Field(268, 4)
    LMC, SPEED, SPEED_ENABLED = Field(277, 3), Field(280, 4), Field(284, 4)
    MTU, SM_SL, VL_CAP, VL_HIGH_LIMIT = Field(288, 4), Field(292, 4), Field(296, 4), Field(304, 8)
    ARBITRATION_HIGH_CAP, ARBITRATION_LOW_CAP, MTU_CAP = Field(312, 8), Field(320, 8), Field(332, 4)
    STALL_AND_LIFE, OPERATIONAL_VLS = Field(336, 8), Field(344, 4)
    ENFORCE_INBOUND, ENFORCE_OUTBOUND = Field(348, 1), Field(349, 1)
    PKEY_VIOLATIONS, QKEY_VIOLATIONS, GUID_CAP = Field(368, 16), Field(384, 16), Field(400, 8)
    REREGISTER, SUBNET_TIMEOUT, RESPONSE_TIME = Field(408, 1), Field(411, 5), Field(419, 5)
    ERROR_THRESHOLDS = Field(424, 8)
    EXT_SPEED, EXT_SPEED_SUPPORTED, EXT_SPEED_ENABLED = Field(496, 4), Field(500, 4), Field(507, 5)

    WRITABLE = (
        M_KEY,
        PREFIX,
        LID,
        SM_LID,
        M_KEY_LEASE,
        LMC,
        SM_SL,
        VL_HIGH_LIMIT,
        STALL_AND_LIFE,
        ENFORCE_INBOUND,
        ENFORCE_OUTBOUND,
        SUBNET_TIMEOUT,
        ERROR_THRESHOLDS,
    )
    WRITABLE_UNLESS_ZERO = (MTU, OPERATIONAL_VLS, DOWN_DEFAULT)
    AT_POWER_ON = {
        PREFIX: 0xFE80 << 48,
        SPEED_SUPPORTED: 7,
        SPEED_ENABLED: 7,
        EXT_SPEED_SUPPORTED: 3,
        EXT_SPEED_ENABLED: 3,
        DOWN_DEFAULT: 2,
        MTU: 5,
        MTU_CAP: 5,
        VL_CAP: 4,
        OPERATIONAL_VLS: 4,
        ARBITRATION_HIGH_CAP: 8,
        ARBITRATION_LOW_CAP: 8,
        GUID_CAP: 8,
        RESPONSE_TIME: 18,
    }


class SwitchInfo:
    LINEAR_CAP, MULTICAST_CAP, LINEAR_TOP = Field(0, 16), Field(32, 16), Field(48, 16)
    LIFETIME, PORT_STATE_CHANGE = Field(88, 5), Field(93, 1)
    PARTITION_CAP, ENFORCEMENT_CAP = Field(112, 16), Field(128, 2)


# For each attribute of the performance agent: a counter's bit in CounterSelect, and its place.
COUNTER_LAYOUTS = {
    0x12: {
        "link_downed": (2, Field(56, 8)),
        "rcv_errors": (3, Field(64, 16)),
        "relay_errors": (5, Field(96, 16)),
        "xmit_discards": (6, Field(112, 16)),
        "xmit_constraint": (7, Field(128, 8)),
        "rcv_constraint": (8, Field(136, 8)),
        "xmit_words": (12, Field(192, 32)),
        "rcv_words": (13, Field(224, 32)),
        "xmit_packets": (14, Field(256, 32)),
        "rcv_packets": (15, Field(288, 32)),
    },
    0x1D: {
        name: (i, Field(64 * (i + 1), 64))
        for i, name in enumerate(
            (
                "xmit_words",
                "rcv_words",
                "xmit_packets",
                "rcv_packets",
                "xmit_unicast",
                "rcv_unicast",
                "xmit_multicast",
                "rcv_multicast",
            )
        )
    },
}
CLASS_PORT_INFO = 0x01
PERFORMANCE_CLASS_INFO = struct.pack("!BBHI", 1, 1, 0x200, 18)  # 0x200: has the 64-bit counters.


class Packet:
    """An InfiniBand packet, with the fields that routing needs."""

    __slots__ = ("data", "dlid", "slid", "management", "multicast", "bth", "pkey")

    def __init__(self, data: bytes) -> None:
        vl, next_header, self.dlid, _, self.slid = LRH.unpack_from(data)
        self.data = data
        self.management: bool = vl >> 4 == MANAGEMENT_VL
        self.multicast: bool = FIRST_MLID <= self.dlid < PERMISSIVE_LID
        self.bth = LRH.size + (GRH_BYTES if next_header & 3 == 3 else 0)
        self.pkey: int = struct.unpack_from("!H", data, self.bth + 2)[0]

    @classmethod
    def of_mad(cls, mad: bytearray, dlid: int, slid: int, qp: int = 0, pkey: int = 0xFFFF) -> Packet:
        words = (LRH.size + BTH_DETH.size + MAD_BYTES + ICRC_BYTES) // 4
        lrh = LRH.pack(0 if qp else MANAGEMENT_VL << 4, 2, dlid, words, slid)
        transport = BTH_DETH.pack(UD_SEND_ONLY, 0, pkey, qp, 0, QP1_QKEY if qp else 0, 1 if qp else 0)
        return cls(lrh + transport + mad + bytes(ICRC_BYTES))

    def is_for_managers(self) -> bool:
        """Whether this is subnet management, or to or from the subnet administrator."""
        found = self.mad()
        return found is not None and (self.management or Mad.CLASS.get(found[0]) == Class.ADMINISTRATION)

    def mad(self) -> tuple[bytearray, int] | None:
        """The management datagram in this packet, if there is one, and its sender's QP."""
        start = self.bth + BTH_DETH.size
        if len(self.data) < start + MAD_BYTES:
            return None
        opcode, _, _, qp, _, _, source_qp = BTH_DETH.unpack_from(self.data, self.bth)
        if opcode != UD_SEND_ONLY or qp > 1:
            return None
        return bytearray(self.data[start : start + MAD_BYTES]), source_qp
