// What the cma and scm backends share: a port of a device, a QP on it, and the device's async events.
#pragma once

#include "node/provider.hpp"
#include "provider/verbs_channel.hpp"

namespace cm {

/// The Q_Key of the CM's UDP port space, which `scm` uses too.
inline constexpr std::uint32_t udp_qkey = 0x01234567;

class VerbsBackend : public Backend {
 public:
  void repair_queue() override;
  Channel* channel() override { return channel_.get(); }

 protected:
  void use_port(std::shared_ptr<Device> device, std::uint8_t number);
  bool has_port() const { return device_ != nullptr; }
  std::shared_ptr<const Port> port() const { return device_->port(port_number_); }

  void make_queue(const QpMaker& maker, const GidEntry& gid);
  /// Posts the receives of a QP that has left RESET.
  void start_queue(std::uint16_t pkey_index, std::uint32_t qkey);
  VerbsChannel& verbs_channel() { return *channel_; }
  /// The port, and what is known of the QP.
  PathFacts queue_facts() const;
  /// Frees the QP and lets go of the device.
  void release_verbs();

 private:
  /// A QP cannot be destroyed while it is in one.
  virtual void leave_groups() {}
  bool restart_qp(std::uint16_t pkey_index);
  void on_device_event(const DeviceEvent& event);
  bool kept_pkey();

  std::shared_ptr<Device> device_;
  Device::Subscription subscription_;
  std::string device_name_;
  std::uint8_t port_number_ = 0;
  std::unique_ptr<VerbsChannel> channel_;
  QpMaker maker_;
  std::optional<Pkey> pkey_;
  std::uint16_t pkey_index_ = 0;
  std::uint32_t qkey_ = 0;
};

}  // namespace cm
