#include "provider/queue.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "core/mtu.hpp"
#include "device/inline_size.hpp"
#include "device/machine_limits.hpp"
#include "device/quirks.hpp"

namespace cm {
namespace {

void create_completion_queues(Queue& queue, ibv_context* context, bool timestamps) {
  queue.notifications.reset(created(ibv_create_comp_channel(context), "ibv_create_comp_channel"));
  const auto plain = [&](std::uint32_t depth) {
    return created(ibv_create_cq(context, static_cast<int>(depth), nullptr, queue.notifications.get(), 0),
                   "ibv_create_cq");
  };
  queue.send_completions.reset(plain(queue.layout.send_depth));
  if (!timestamps) return queue.receive_completions.reset(plain(queue.layout.receive_depth));
  ibv_cq_init_attr_ex attributes{.cqe = queue.layout.receive_depth,
                                 .channel = queue.notifications.get(),
                                 .wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
  queue.timed_receives = created(ibv_create_cq_ex(context, &attributes), "ibv_create_cq_ex");
  queue.receive_completions.reset(ibv_cq_ex_to_cq(queue.timed_receives));
}

ibv_qp_init_attr_ex qp_attributes(const Queue& queue, const Device& device, const NodeConfig& config) {
  ibv_qp_init_attr_ex attributes{.send_cq = queue.send_completions.get(),
                                 .recv_cq = queue.receive_completions.get(),
                                 .cap = {queue.layout.send_depth, queue.layout.receive_depth, 1,
                                         queue.layout.spill_size > 0 ? 2U : 1U, queue.inline_size},
                                 .qp_type = is_connected(config.role) ? IBV_QPT_RC : IBV_QPT_UD,
                                 .comp_mask = IBV_QP_INIT_ATTR_PD,
                                 .pd = device.domain()};
  if (config.block_loopback) {
    attributes.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
    attributes.create_flags = IBV_QP_CREATE_BLOCK_SELF_MCAST_LB;
  }
  if (config.queues.features.new_send_api) {
    attributes.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    attributes.send_ops_flags = IBV_QP_EX_WITH_SEND;
  }
  return attributes;
}

Finding qp_refused(int error_number, const NodeConfig& config, const Port& port) {
  const bool may_be_the_option = error_number == EOPNOTSUPP || error_number == EINVAL;
  if (may_be_the_option && config.block_loopback) {
    return error(cause::unsupported, fmt::format("{} cannot block a QP's own multicast.", port.name()),
                 "Leave out -l.");
  }
  if (may_be_the_option && config.queues.features.new_send_api) {
    return error(cause::unsupported, fmt::format("{} does not have the ibv_wr_* send calls.", port.name()),
                 "Leave out -N.");
  }
  return call_failed("ibv_create_qp", error_number);
}

void create_qp(Queue& queue, const Device& device, const NodeConfig& config, const Port& port,
               const QpMaker& maker) {
  const QueueOptions& options = config.queues;
  const std::uint32_t by_default =
      options.for_latency ? wanted_inline_size(port.vendor_id, port.part_id, !is_connected(config.role)) : 0;
  queue.inline_size = options.features.device_memory ? 0 : options.inline_size.value_or(by_default);
  // No attribute says how much a device inlines: the only way to ask is to try.
  while (!queue.qp) {
    ibv_qp_init_attr_ex attributes = qp_attributes(queue, device, config);
    ibv_qp* qp = maker.create(attributes);
    if (qp != nullptr) {
      queue.qp = {qp, maker.destroy};
      queue.inline_size = std::min(queue.inline_size, attributes.cap.max_inline_data);
    } else if (queue.inline_size > 0) {
      queue.inline_size = lower_inline_size(queue.inline_size);
    } else {
      fail(qp_refused(errno, config, port));
    }
  }
  if (options.features.new_send_api)
    queue.extended_qp = created(ibv_qp_to_qp_ex(queue.qp.get()), "ibv_qp_to_qp_ex");
}

void modify(ibv_qp* qp, ibv_qp_attr attributes, int mask, std::string_view state) {
  check_call(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | mask), fmt::format("ibv_modify_qp to {}", state));
}

}  // namespace

std::unique_ptr<Queue> Queue::create(Device& device, const NodeConfig& config, const Port& port,
                                     const QpMaker& maker) {
  const Features& features = config.queues.features;
  const std::optional<std::uint64_t> lockable =
      features.device_memory ? port.limits.device_memory : lockable_bytes();
  QueueLayout layout = plan_queues(config, port, lockable);
  if (const char* variable = quirks_of(port).scatter_variable; variable != nullptr && features.device_memory)
    setenv(variable, "0", 1);
  for (;;) {
    try {
      std::unique_ptr<Queue> queue(new Queue{layout, Buffers(device.domain(), layout.bytes(), features)});
      create_completion_queues(*queue, device.context(), features.timestamps);
      create_qp(*queue, device, config, port, maker);
      return queue;
    } catch (const Failure& failure) {
      const std::string& name = failure.finding().cause;
      const bool short_of_memory = name == cause::memlock_limit || name == cause::resource_limit;
      if (short_of_memory && layout.shrink()) continue;
      const auto* number = evidence_of<std::int64_t>(failure.finding(), "errno");
      if (layout.pins_queues && lockable && number != nullptr && *number == ENOMEM)
        fail(memlock_exceeded(layout.locked_bytes(), *lockable));
      throw;
    }
  }
}

void Queue::replace_qp(const Device& device, const NodeConfig& config, const Port& port,
                       const QpMaker& maker) {
  qp.reset();
  create_qp(*this, device, config, port, maker);
}

void Queue::reset() {
  modify(qp.get(), {.qp_state = IBV_QPS_RESET}, 0, "RESET");
}

void Queue::initialize(std::uint8_t port, std::uint16_t pkey_index, std::uint32_t qkey) {
  modify(qp.get(), {.qp_state = IBV_QPS_INIT, .qkey = qkey, .pkey_index = pkey_index, .port_num = port},
         IBV_QP_PKEY_INDEX | IBV_QP_PORT | (qp->qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS),
         "INIT");
}

void Queue::start_datagrams() {
  modify(qp.get(), {.qp_state = IBV_QPS_RTR}, 0, "RTR");
  modify(qp.get(), {.qp_state = IBV_QPS_RTS}, IBV_QP_SQ_PSN, "RTS");
}

void Queue::connect(const ibv_ah_attr& path, std::uint32_t mtu, const QueueAddress& local,
                    const QueueAddress& remote) {
  modify(qp.get(),
         {.qp_state = IBV_QPS_RTR,
          .path_mtu = static_cast<ibv_mtu>(mtu_code(mtu)),
          .rq_psn = remote.psn,
          .dest_qp_num = remote.qpn,
          .ah_attr = path,
          .max_dest_rd_atomic = 1,
          .min_rnr_timer = 12},
         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
             IBV_QP_MIN_RNR_TIMER,
         "RTR");
  modify(qp.get(),
         {.qp_state = IBV_QPS_RTS,
          .sq_psn = local.psn,
          .max_rd_atomic = 1,
          .timeout = 14,
          .retry_cnt = 7,
          .rnr_retry = 7},
         IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY,
         "RTS");
}

}  // namespace cm
