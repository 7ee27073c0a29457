#include "provider/cma_backend.hpp"

#include <fmt/format.h>

#include "core/mtu.hpp"
#include "node/verify.hpp"
#include "provider/status.hpp"
#include "provider/tcp_setup.hpp"

namespace cm {
namespace {

// Joins in flight at once, so that thousands of groups do not flood the subnet administrator.
constexpr std::size_t join_window = 64;

QueueAddress address_at(const ibv_ah_attr& path, std::uint32_t qpn) {
  return {.gid = path.is_global != 0 ? Gid::from_bytes(path.grh.dgid.raw) : Gid{},
          .lid = path.dlid,
          .qpn = qpn,
          .sl = path.sl};
}

}  // namespace

CmaBackend::CmaBackend(CmChannel& channel, DevicePool& devices) : cm_channel_(channel), devices_(devices) {}

CmaBackend::CmaBackend(CmChannel& channel, DevicePool& devices, CmIdHandle request,
                       std::optional<Hello> hello)
    : cm_channel_(channel), devices_(devices), peer_hello_(hello), unanswered_request_(true) {
  id_.emplace(channel, std::move(request),
              [this](const CmEvent& event) { attempt([&] { on_event(event); }); });
}

void CmaBackend::bind() {
  source_ = choose_source(cm_channel_, config());
  id_.emplace(cm_channel_, port_space_of(config()),
              [this](const CmEvent& event) { attempt([&] { on_event(event); }); });
  if (source_.address) {
    check(rdma_bind_addr(id_->get(), CmAddress(*source_.address, 0, (*id_)->ps, source_.pkey).get()),
          "rdma_bind_addr");
  }
  report_done();
}

void CmaBackend::resolve_address() {
  const Address& target = is_multicast(config().role) ? config().groups.front() : config().peer;
  CmAddress destination(target, is_multicast(config().role) ? 0 : config().port, (*id_)->ps, source_.pkey);
  awaited_ = RDMA_CM_EVENT_ADDR_RESOLVED;
  check(rdma_resolve_addr(id_->get(), nullptr, destination.get(), step_timeout_ms()), "rdma_resolve_addr");
}

void CmaBackend::resolve_route() {
  // A RoCE port matches a GID, and then fails to route to it with a bare ENODEV.
  if (config().peer.family() == Address::Family::InfiniBand) {
    adopt_device();
    verify_port(config(), *port());
  }
  if (config().path.tos) {
    std::uint8_t tos = *config().path.tos;
    check(rdma_set_option(id_->get(), RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof tos),
          "rdma_set_option");
  }
  awaited_ = RDMA_CM_EVENT_ROUTE_RESOLVED;
  check(rdma_resolve_route(id_->get(), step_timeout_ms()), "rdma_resolve_route");
}

PathFacts CmaBackend::inspect() {
  adopt_device();
  const rdma_route& route = (*id_)->route;
  PathFacts facts = queue_facts();
  const Port& current = *facts.port;
  facts.source = Address::from_sockaddr(&route.addr.src_addr);
  if (!is_multicast(config().role) && config().role != Role::DatagramPort) {
    facts.peer_address = Address::from_sockaddr(&route.addr.dst_addr);
  }
  // A request that came by GID names no address of the client's.
  if (facts.peer_address && facts.peer_address->is_any()) {
    const Gid caller = Gid::from_bytes(route.addr.addr.ibaddr.dgid.raw);
    facts.peer_address = caller.is_zero() ? std::nullopt : std::optional(Address::infiniband(caller));
  }
  facts.peer = peer_hello_;
  facts.remote = remote_;
  facts.local.psn = own_psn_;
  for (const Membership& membership : memberships_)
    facts.groups.push_back(membership.joined.value_or(QueueAddress{}));
  if (current.transport != Transport::Iwarp) {
    const Gid own = Gid::from_bytes(route.addr.addr.ibaddr.sgid.raw);
    const GidEntry* entry = current.find_gid(own);
    facts.gid = entry != nullptr ? *entry : GidEntry{.gid = own};
    facts.local.gid = own;
    if (is_connected(config().role)) facts.remote.gid = Gid::from_bytes(route.addr.addr.ibaddr.dgid.raw);
    // The id's pkey always has the membership bit; only the table knows if this port is a limited member.
    // On RoCE it is 0, and means the default.
    const Pkey bound{be16toh(route.addr.addr.ibaddr.pkey)};
    const auto slot = find_partition(current.pkeys, bound.is_valid() ? bound : Pkey{});
    if (!facts.pkey && slot) facts.pkey = current.pkeys[*slot];
    if (route.num_paths > 0 && route.path_rec != nullptr) facts.path_mtu = mtu_bytes(route.path_rec->mtu);
  }
  if (current.transport == Transport::InfiniBand && facts.path_mtu != 0) {
    facts.subnet_path = {facts.path_mtu, route.path_rec->sl};
  } else if (current.transport == Transport::InfiniBand && peer_hello_ && peer_hello_->path) {
    facts.subnet_path = peer_hello_->path;  // A UD request does not carry its path.
    facts.path_mtu = facts.subnet_path->mtu;
  }
  return last_facts_ = facts;
}

void CmaBackend::create_queue() {
  rdma_cm_id* id = id_->get();
  make_queue({[id](ibv_qp_init_attr_ex& attributes) {
                return rdma_create_qp_ex(id, &attributes) == 0 ? id->qp : nullptr;
              },
              [id](ibv_qp*) { rdma_destroy_qp(id); }},
             last_facts_.gid.value_or(GidEntry{}));
  ibv_qp_attr attributes{};
  if (last_facts_.port->abilities.ib_extensions) {
    // What the CM really gave the QP, for the report and for a repair.
    ibv_qp_init_attr ignored{};
    const int mask = IBV_QP_PKEY_INDEX | (is_connected(config().role) ? 0 : IBV_QP_QKEY);
    check_call(ibv_query_qp(id->qp, &attributes, mask, &ignored), "ibv_query_qp");
  }
  start_queue(attributes.pkey_index, attributes.qkey);
  report_done();
}

void CmaBackend::join() {
  leave_groups();
  memberships_.reserve(config().groups.size());
  for (const Address& group : config().groups) memberships_.push_back({CmAddress(group, 0, (*id_)->ps)});
  request_joins();
}

bool CmaBackend::has_sources(std::size_t position) const {
  return config().role == Role::MulticastReceiver && !config().sources_of(position).empty();
}

void CmaBackend::request_joins() {
  for (; joins_requested_ < std::min(memberships_.size(), joins_done_ + join_window); ++joins_requested_) {
    Membership& membership = memberships_[joins_requested_];
    if (has_sources(joins_requested_)) require_source_joins(last_facts_);
    const bool send_only = config().send_only || has_sources(joins_requested_) ||
                           (config().send_only_on_roce && last_facts_.port->transport == Transport::Roce);
    rdma_cm_join_mc_attr_ex attributes{
        RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
        send_only ? RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER : RDMA_MC_JOIN_FLAG_FULLMEMBER,
        membership.address.get()};
    if (rdma_join_multicast_ex(id_->get(), &attributes, &membership) != 0)
      fail(join_failed(errno, config(), {last_facts_.port.get(), joins_requested_, joins_done_}));
  }
}

void CmaBackend::leave_groups() {
  // Newest first: the library and the kernel both search their lists from that end.
  while (joins_requested_ > 0)
    rdma_leave_multicast(id_->get(), memberships_[--joins_requested_].address.get());
  memberships_.clear();
  joins_done_ = 0;
}

rdma_conn_param CmaBackend::connection_parameters() {
  own_hello_ = make_hello(config(), last_facts_).encode();
  // A stock client sends no private data, and gets none.
  const bool greet = is_client(config().role) || peer_hello_;
  return {.private_data = greet ? own_hello_.data() : nullptr,
          .private_data_len = static_cast<std::uint8_t>(greet ? own_hello_.size() : 0),
          .retry_count = 7,
          .rnr_retry_count = 7,
          .qp_num = (*id_)->qp->qp_num};
}

void CmaBackend::connect() {
  rdma_conn_param parameters = connection_parameters();
  awaited_ = RDMA_CM_EVENT_ESTABLISHED;
  if (rdma_connect(id_->get(), &parameters) == 0) return;
  // Soft-iWARP makes its TCP connection within the call, and so fails here and not with an event.
  const int error_number = errno;
  // The signal is seen during the pause before the next try.
  if (error_number == EINTR) return report(Event::Kind::Setback, dial_failed(ETIMEDOUT, config()).finding);
  if (error_number != ECONNREFUSED && error_number != EHOSTUNREACH && error_number != ETIMEDOUT)
    fail(cm_call_failed("rdma_connect", error_number, config()));
  Event event = dial_failed(error_number, config());
  report(event.kind, std::move(event.finding));
}

void CmaBackend::accept() {
  rdma_conn_param parameters = connection_parameters();
  check(rdma_accept(id_->get(), &parameters), "rdma_accept");
  unanswered_request_ = false;
  if (is_connected(config().role)) {
    awaited_ = RDMA_CM_EVENT_ESTABLISHED;
    return note_connection();
  }
  *acceptance_ = parameters;
  // Only a UD client hears that it is established.
  report_done();
}

// Before any message has moved the PSNs on. iWARP has none.
void CmaBackend::note_connection() {
  if (!last_facts_.port->abilities.ib_extensions) return;
  ibv_qp_attr attributes{};
  ibv_qp_init_attr ignored{};
  check_call(ibv_query_qp((*id_)->qp, &attributes,
                          IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_SQ_PSN | IBV_QP_AV, &ignored),
             "ibv_query_qp");
  constexpr std::uint32_t psn_mask = 0xffffff;
  remote_ = {
      .lid = attributes.ah_attr.dlid, .qpn = attributes.dest_qp_num, .psn = attributes.rq_psn & psn_mask};
  if (last_facts_.port->transport != Transport::InfiniBand) remote_.lid = 0;
  own_psn_ = attributes.sq_psn & psn_mask;
  verbs_channel().routes().set_connection(attributes.ah_attr);
}

void CmaBackend::drain() {
  // The server sends last, so the client stays until that has been acknowledged and the server hangs up.
  if (config().role != Role::ConnectedClient || !connected_) report_done();
}

void CmaBackend::reject() {
  if (!std::exchange(unanswered_request_, false)) return;
  Hello hello = make_hello(config(), last_facts_);
  hello.refusing = true;
  const std::string bytes = peer_hello_ ? hello.encode() : "";
  rdma_reject(id_->get(), bytes.empty() ? nullptr : bytes.data(), static_cast<std::uint8_t>(bytes.size()));
}

void CmaBackend::release() {
  if (!id_) return;
  acceptance_.reset();
  if (std::exchange(unanswered_request_, false)) rdma_reject(id_->get(), nullptr, 0);
  if (std::exchange(connected_, false)) rdma_disconnect(id_->get());
  leave_groups();
  release_verbs();
  id_.reset();
}

void CmaBackend::on_event(const CmEvent& event) {
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
    case RDMA_CM_EVENT_ESTABLISHED:
      if (event.type != awaited_) return;
      awaited_.reset();
      return event.type == RDMA_CM_EVENT_ESTABLISHED ? on_established(event) : report_done();
    case RDMA_CM_EVENT_MULTICAST_JOIN: return on_joined(event);
    case RDMA_CM_EVENT_MULTICAST_ERROR:
      if (!memberships_.empty()) on_error(event);
      return;
    case RDMA_CM_EVENT_DISCONNECTED:
      if (std::exchange(connected_, false)) rdma_disconnect(id_->get());
      return report(Event::Kind::PeerClosed);
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
      fail(device_was_removed(last_facts_.port ? last_facts_.port->device : "in use"));
    case RDMA_CM_EVENT_ADDR_CHANGE:
      return report(Event::Kind::MembershipLost, error(cause::outage, "The bond failed over to another port.",
                                                       "Check the link of the port that it left."));
    case RDMA_CM_EVENT_TIMEWAIT_EXIT:
    case RDMA_CM_EVENT_CONNECT_REQUEST:   // Only a listener's id gets this,
    case RDMA_CM_EVENT_CONNECT_RESPONSE:  // and only an id with no QP this.
      return;
    default: return on_error(event);
  }
}

std::size_t CmaBackend::position_of(const CmEvent& event) const {
  return static_cast<std::size_t>(static_cast<const Membership*>(event.join_context) - memberships_.data());
}

void CmaBackend::on_joined(const CmEvent& event) {
  const std::size_t position = position_of(event);
  if (position >= joins_requested_ || memberships_[position].joined) return;
  const rdma_ud_param& group = event.datagram;
  ibv_ah_attr path = group.ah_attr;
  if (config().role == Role::MulticastSender) {
    // A join ignores the id's TOS, so the user's options go into the handle.
    Routes& routes = verbs_channel().routes();
    path = routes.source().with_options(path);
    routes.set(static_cast<Destination>(position), path, group.qp_num, group.qkey);
  }
  if (has_sources(position)) {
    memberships_[position].for_sources =
        std::make_unique<SourceJoin>((*id_)->qp, path, config().sources_of(position), *last_facts_.source);
    verbs_channel().admit_only(Gid::from_bytes(path.grh.dgid.raw), config().sources_of(position));
  }
  memberships_[position].joined = address_at(path, group.qp_num);
  ++joins_done_;
  request_joins();
  report(joins_done_ == memberships_.size() ? Event::Kind::StepDone : Event::Kind::Progress);
}

void CmaBackend::on_established(const CmEvent& event) {
  if (is_client(config().role)) peer_hello_ = Hello::decode(event.private_data);
  connected_ = is_connected(config().role);
  if (!connected_) {
    const rdma_ud_param& server = event.datagram;
    Routes& routes = verbs_channel().routes();
    routes.set(0, routes.source().with_options(server.ah_attr), server.qp_num, server.qkey);
    remote_ = address_at(server.ah_attr, server.qp_num);
  } else if (is_client(config().role)) {
    note_connection();
  }
  report_done();
}

void CmaBackend::on_error(const CmEvent& event) {
  if (is_rejection(event.type, event.status) && is_client(config().role)) {
    last_facts_.peer = Hello::decode(event.private_data);
    fail(explain_rejection(config(), last_facts_));
  }
  const bool of_join = event.type == RDMA_CM_EVENT_MULTICAST_ERROR;
  const CmProgress progress{last_facts_.port.get(),
                            of_join ? std::min(position_of(event), memberships_.size() - 1) : 0, joins_done_};
  Finding finding = cm_event_failed(event.type, event.status, config(), progress);
  const bool was_member = of_join && joins_done_ == memberships_.size();
  const bool may_pass = finding.cause == cause::no_listener || finding.cause == cause::peer_unreachable;
  report(was_member ? Event::Kind::MembershipLost
         : may_pass ? Event::Kind::Setback
                    : Event::Kind::Failure,
         std::move(finding));
}

void CmaBackend::adopt_device() {
  if (has_port()) return;
  if ((*id_)->verbs == nullptr) {
    fail(error(cause::no_rdma_on_interface,
               fmt::format("{} belongs to no one RDMA port.", source_.address.value_or(Address()).text()),
               "Name the address of an RDMA interface with -b, or use `--provider ip` for loopback."));
  }
  use_port(devices_.borrow((*id_)->verbs), (*id_)->port_num);
}

int CmaBackend::step_timeout_ms() const {
  // A little under the node's own deadline, so that the CM's more exact answer comes first.
  return static_cast<int>(std::clamp(to_seconds(config().timeout) * 800, 1.0, 60000.0));
}

void CmaBackend::check(int result, std::string_view call) const {
  if (result != 0) fail(cm_call_failed(call, errno, config()));
}

}  // namespace cm
