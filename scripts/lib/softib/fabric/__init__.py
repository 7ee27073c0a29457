"""The InfiniBand fabric of the lab: its switches, its links, and each adapter's firmware.

It exchanges Ethernet frames with the guests' softib module; adapter/softib.h has their layouts.
It routes nothing by itself: a subnet manager must find the nodes and fill their tables.
"""
