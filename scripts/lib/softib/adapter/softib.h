/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An InfiniBand adapter for the lab: rxe's transport on an InfiniBand link layer.
 *
 * An Ethernet device is the cable to ../fabric, which plays the switches and also this
 * adapter's firmware. So the management agents exist once, there. The layouts below are
 * repeated in that program.
 */
#ifndef SOFTIB_H
#define SOFTIB_H

#include <linux/completion.h>
#include <linux/netdevice.h>
#include <rdma/ib_mad.h>

#define SOFTIB_PKEYS 32
#define SOFTIB_GUIDS 8

/* The first two bytes of a frame on the cable. */
enum softib_frame {
	SOFTIB_FRAME_PACKET,	/* an InfiniBand packet, from its LRH to its ICRC */
	SOFTIB_FRAME_REPORT,	/* struct softib_report, to the firmware */
	SOFTIB_FRAME_SETTINGS,	/* struct softib_settings, from the firmware */
};

/* What only the host knows. If the token is not 0, the MAD wants an answer. */
struct softib_report {
	__be32 token;
	__be32 capabilities;
	__be64 node_guid;
	__be64 port_guid;
	__be16 pkey_violations;
	__be16 qkey_violations;
	u8 powered;
	u8 description[IB_DEVICE_NODE_DESC_MAX];
	u8 mad[IB_MGMT_MAD_SIZE];
} __packed;

enum softib_order {
	SOFTIB_REREGISTER = 1,
	SOFTIB_CLEAR_PKEY_VIOLATIONS = 2,
	SOFTIB_CLEAR_QKEY_VIOLATIONS = 4,
};

/* What the link and the subnet manager have decided, and the answer to the token's MAD. */
struct softib_settings {
	__be32 token;
	__be16 lid;
	__be16 sm_lid;
	u8 lmc;
	u8 sm_sl;
	u8 state;
	u8 phys_state;
	u8 max_mtu;
	u8 active_mtu;
	u8 width;
	u8 speed;
	u8 subnet_timeout;
	u8 orders;
	__be64 prefix;
	__be64 guids[SOFTIB_GUIDS];
	__be16 pkeys[SOFTIB_PKEYS];
	u8 mad[IB_MGMT_MAD_SIZE];
} __packed;

struct softib_dev {
	struct rxe_dev rxe;
	struct packet_type cable;
	bool powered;
	u32 qp0_index;

	spinlock_t lock;	/* guards rxe.port.attr, the tables and the pending question */
	__be64 guids[SOFTIB_GUIDS];
	u16 pkeys[SOFTIB_PKEYS];

	struct mutex one_question;
	struct completion answered;
	u32 token;
	struct ib_mad *answer;
};

static inline struct softib_dev *to_softib(struct ib_device *device)
{
	return container_of(device, struct softib_dev, rxe.ib_dev);
}

/* rxe has no QP0, which differs from QP1 only in the headers that softib_wire.c handles. */
static inline enum ib_qp_type softib_transport(enum ib_qp_type type)
{
	return type == IB_QPT_SMI ? IB_QPT_GSI : type;
}

/* softib_port.c */
extern bool softib_endless_retries;
void softib_adopt(struct rxe_dev *rxe);
void softib_apply(struct softib_dev *dev, const struct softib_settings *settings);

/* softib_wire.c */
void softib_plug(struct softib_dev *dev);
void softib_send_report(struct softib_dev *dev, const struct softib_report *report);
void *softib_grh(struct sk_buff *skb);
void softib_complete(struct rxe_qp *qp, struct rxe_pkt_info *pkt, struct rxe_cqe *cqe);

/* These replace the static functions of the same names in rxe_recv.c. */
int rxe_chk_dgid(struct rxe_dev *rxe, struct sk_buff *skb);
int check_addr(struct rxe_dev *rxe, struct rxe_pkt_info *pkt, struct rxe_qp *qp);
int check_keys(struct rxe_dev *rxe, struct rxe_pkt_info *pkt, u32 qpn, struct rxe_qp *qp);

#endif
