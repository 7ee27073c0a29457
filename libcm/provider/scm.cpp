// The scm provider: addresses go over TCP as ibv_rc_pingpong sends them, and QPs change state by hand.
//
//   stock:        client record, server record, client "done"
//   two of ours:  client record, server record + hello, client hello, server "done"; the connection then
//                 stays open, so that each end knows when the other has finished
//
// On InfiniBand the server's hello names its port, the client asks the subnet administrator for the path, and
// its own hello has the answer. So the two ends cannot come to different MTUs.
#include <fmt/format.h>

#include "device/gid_choice.hpp"
#include "device/interfaces.hpp"
#include "node/verify.hpp"
#include "provider/path_finder.hpp"
#include "provider/port_choice.hpp"
#include "provider/providers.hpp"
#include "provider/tcp_record.hpp"
#include "provider/tcp_setup.hpp"
#include "provider/verbs_backend.hpp"

namespace cm {
namespace {

constexpr std::string_view done_word{"done\0", 5};

void require_ib_transport(const Port& port) {
  if (port.abilities.ib_extensions) return;
  if (port.transport == Transport::Other) fail(unknown_transport(port));
  fail(error(cause::unsupported,
             fmt::format("{} is iWARP, whose QPs only the connection manager can connect.", port.name()),
             "Use `--provider cma`."));
}

// What the backends of one provider share.
struct ScmResources {
  EventLoop& loop;
  DevicePool devices{loop};
  PathFinder paths{loop};
  PortChooser ports;
};

class ScmBackend final : public VerbsBackend {
 public:
  explicit ScmBackend(ScmResources& shared) : shared_(shared) {}
  ScmBackend(ScmResources& shared, std::unique_ptr<Stream> stream, const TcpRecord& client)
      : shared_(shared), stream_(std::move(stream)), remote_(client) {}
  ~ScmBackend() override { release(); }

  void bind() override {
    // What is wrong on this host shows now, not after a wait for the server.
    if (!std::exchange(checked_host_, true)) check_host(config(), shared_.ports);
    report_done();
  }

  void resolve_address() override {
    stream_ = std::make_unique<Stream>(shared_.loop);
    stream_->connect(config().source, config().peer, config().port, [this](int error_number) {
      if (error_number == 0) return report_done();
      Event event = dial_failed(error_number, config());
      report(event.kind, std::move(event.finding));
    });
  }

  PathFacts inspect() override {
    if (!has_port()) choose_path();
    PathFacts facts = queue_facts();
    facts.gid = gid_;
    facts.pkey = facts.port->pkeys[pkey_index()];
    facts.local = local_address(facts);
    facts.source = config().source;
    if (stream_) facts.peer_address = stream_->remote_address();
    if (remote_) facts.remote = remote_->address;
    facts.peer = peer_hello_;
    facts.path_mtu = path_mtu_;
    facts.subnet_path = subnet_path_;
    facts.path_problem = path_problem_;
    facts.other_ports = other_ports_;
    return last_facts_ = facts;
  }

  void create_queue() override {
    make_queue({[](ibv_qp_init_attr_ex& attributes) {
                  return ibv_create_qp_ex(attributes.pd->context, &attributes);
                },
                [](ibv_qp* qp) { ibv_destroy_qp(qp); }},
               gid_);
    Queue& queue = verbs_channel().queue();
    queue.initialize(port()->number, pkey_index(), udp_qkey);
    if (!is_connected(config().role)) queue.start_datagrams();
    start_queue(pkey_index(), udp_qkey);
    inspect();
    report_done();
  }

  void join() override { fail(no_multicast()); }

  void connect() override {
    stream_->write(TcpRecord{last_facts_.local, true}.encode());
    read(TcpRecord::wire_size, [this](const std::string& bytes) {
      remote_ = TcpRecord::decode(bytes);
      if (!remote_) fail(setup_broke_off(*stream_));
      if (!remote_->ours) {
        open_path();
        stream_->write(std::string(done_word));
        return report_done();
      }
      read_hello([this] {
        last_facts_.peer = peer_hello_;
        if (peer_hello_->refusing) {
          // A server that got as far as choosing a GID sends it, so that this end can name a wrong one too.
          if (!remote_->address.gid.is_zero()) check_gid_reaches(*port(), gid_, remote_->address.gid);
          fail(explain_rejection(config(), last_facts_));
        }
        find_path([this] { greet_server(); });
      });
    });
  }

  void accept() override {
    const std::string record = TcpRecord{last_facts_.local, remote_->ours}.encode();
    if (!remote_->ours) {
      open_path();
      stream_->write(record);
      return await_done();
    }
    Hello hello = make_hello(config(), last_facts_);
    const bool infiniband = port()->transport == Transport::InfiniBand;
    if (infiniband) hello.port_guid = gid_.gid.guid();
    stream_->write(record + hello.encode());
    read_hello([this, infiniband] {
      if (infiniband) subnet_path_ = peer_hello_->path;
      open_path();
      stream_->write(std::string(done_word));
      become_established();
    });
  }

  void drain() override {
    if (!peer_hello_ || !is_connected(config().role) || peer_closed_) return report_done();
    stream_->finish_writing();
  }

  void reject() override {
    if (!stream_ || !remote_->ours) return;
    Hello hello = make_hello(config(), last_facts_);
    hello.refusing = true;
    stream_->write(TcpRecord{{.gid = gid_.gid, .psn = psn_}, true}.encode() + hello.encode());
  }

  void release() override {
    path_query_.reset();
    release_verbs();
    stream_.reset();
  }

  static Finding no_multicast() {
    return error(cause::unsupported, "The scm provider cannot join multicast groups.",
                 "Use `--provider cma` or `--provider ip`.");
  }

  static void check_host(const NodeConfig& config, PortChooser& ports) {
    const PortChoice choice = ports.choose(config, preferred_sources(config, nullptr, std::nullopt));
    require_ib_transport(choice.port);
    verify_port(config, choice.port);
    if (choice.is_on_sole_device) choose_gid(choice.port, config.gid_index, {});
  }

 private:
  // Best first: the route to the GID that the client sent, what the user bound, then the route that TCP
  // takes.
  static std::vector<Address> preferred_sources(const NodeConfig& config, const Stream* stream,
                                                const std::optional<TcpRecord>& client) {
    std::vector<Address> sources;
    if (config.source) sources.push_back(*config.source);
    if (client && !client->address.gid.is_zero()) {
      if (const auto routed = route_source(Address::from_gid(client->address.gid)))
        sources.push_back(*routed);
    }
    if (stream != nullptr) {
      sources.push_back(stream->local_address());
    } else if (const auto routed = is_client(config.role) ? route_source(config.peer) : std::nullopt) {
      sources.push_back(*routed);
    }
    return sources;
  }

  void choose_path() {
    std::vector<Address> sources = preferred_sources(config(), stream_.get(), remote_);
    PortChoice choice = shared_.ports.choose(config(), sources);
    require_ib_transport(choice.port);
    use_port(shared_.devices.open(choice.port.device), choice.port.number);
    other_ports_ = std::move(choice.others);
    last_facts_.port = port();
    const Port& chosen = *last_facts_.port;
    if (remote_ && remote_->address.gid.is_link_local()) {  // No route leads to it; answer in kind.
      for (const GidEntry& entry : chosen.gids) {
        if (entry.gid.is_link_local()) sources.insert(sources.begin(), Address::from_gid(entry.gid));
      }
    }
    gid_ = choose_gid(chosen, config().gid_index, sources);
    if (remote_) check_gid_reaches(chosen, gid_, remote_->address.gid);
  }

  std::uint16_t pkey_index() const {
    const auto current = port();
    return choose_pkey(current->pkeys, config().pkey, current->name());
  }

  QueueAddress local_address(const PathFacts& facts) const {
    QueueAddress address = facts.local;
    address.psn = psn_;
    // A stock peer on InfiniBand fails on a GID that it did not ask for.
    const bool asked = is_server(config().role) && !remote_->address.gid.is_zero();
    if (facts.port->needs_global_header || config().gid_index || asked) address.gid = gid_.gid;
    return address;
  }

  // The test goes on without the path, since plain verbs work with no subnet manager.
  void find_path(Callback next) {
    const Pkey pkey = *last_facts_.pkey;
    const bool may_talk = peer_hello_->pkey && pkey.reaches(*peer_hello_->pkey);
    if (peer_hello_->port_guid == 0 || port()->transport != Transport::InfiniBand || !may_talk) return next();
    const Gid& named = remote_->address.gid;
    path_query_ = shared_.paths.find(
        {.source = Address::infiniband(gid_.gid),
         .destination =
             Address::infiniband(named.is_zero() ? gid_.gid.with_guid(peer_hello_->port_guid) : named),
         .pkey = pkey.as_full_member(),
         // Both ends' deadlines are running.
         .timeout = std::min<Duration>(config().timeout / 3, 2s)},
        [this, next = std::move(next)](const PathAnswer& answer) {
          if (answer.was_found()) subnet_path_ = answer.path;
          path_problem_ = answer.problem;
          attempt(next);
        });
  }

  // On a path that is not known, RC keeps to an MTU that is all but sure to fit, unless a user chose one.
  Plan own_plan() const {
    Plan plan = config().plan;
    if (!path_problem_.empty() && is_connected(config().role) && plan.mtu == 0 &&
        peer_hello_->plan.mtu == 0) {
      plan.mtu = std::min(stock_rc_mtu, agreed_mtu(plan, *port(), peer_hello_));
    }
    return plan;
  }

  void greet_server() {
    Hello hello = make_hello(config(), last_facts_);
    hello.plan = own_plan();
    hello.path = subnet_path_;
    // The hello goes first: a server that has it can name a mismatch even if this end then fails.
    stream_->write(hello.encode());
    open_path();
    await_done();
  }

  void open_path() {
    const auto current = port();
    check_gid_reaches(*current, gid_, remote_->address.gid);
    Routes& routes = verbs_channel().routes();
    if (subnet_path_) remote_->address.sl = subnet_path_->sl;
    const ibv_ah_attr path = routes.source().path_to(remote_->address);
    if (is_connected(config().role)) {
      const std::uint32_t mtu = agreed_mtu(own_plan(), *current, peer_hello_, subnet_path_);
      verbs_channel().queue().connect(path, mtu, last_facts_.local, remote_->address);
      routes.set_connection(path);
      path_mtu_ = mtu;
    } else if (peer_hello_) {
      routes.set(0, path, remote_->address.qpn, udp_qkey);
      path_mtu_ = subnet_path_.value_or(SubnetPath{}).mtu;
    } else {
      fail(error(cause::unsupported,
                 "UD under scm works only between two cmkit tools, and the peer is not one.",
                 "Use `--provider cma` with a stock peer."));
    }
  }

  void read(std::size_t count, std::function<void(const std::string&)> next) {
    stream_->read(count, [this, next = std::move(next)](int error_number, const std::string& bytes) {
      attempt([&] {
        if (error_number != 0) fail(setup_broke_off(*stream_));
        next(bytes);
      });
    });
  }

  void read_hello(Callback next) {
    read(Hello::wire_size, [this, next = std::move(next)](const std::string& bytes) {
      peer_hello_ = Hello::decode(bytes);
      if (!peer_hello_) fail(setup_broke_off(*stream_));
      next();
    });
  }

  void await_done() {
    read(done_word.size(), [this](const std::string& bytes) {
      if (bytes != done_word) fail(setup_broke_off(*stream_));
      become_established();
    });
  }

  void become_established() {
    report_done();
    if (!peer_hello_) return;  // A stock peer closes at once, which means nothing.
    stream_->read(1, [this](int, const std::string&) {
      peer_closed_ = true;
      report(Event::Kind::PeerClosed);
    });
  }

  ScmResources& shared_;
  std::vector<std::string> other_ports_;
  std::unique_ptr<Stream> stream_;
  std::optional<TcpRecord> remote_;
  std::optional<Hello> peer_hello_;
  const std::uint32_t psn_ = marked_psn();
  GidEntry gid_;
  PathFacts last_facts_;
  std::unique_ptr<PathFinder::Query> path_query_;
  std::optional<SubnetPath> subnet_path_;
  std::string path_problem_;
  std::uint32_t path_mtu_ = 0;
  bool checked_host_ = false;
  bool peer_closed_ = false;
};

class ScmProvider final : public Provider {
 public:
  explicit ScmProvider(EventLoop& loop) : shared_{loop} {}

  std::string_view name() const override { return "scm"; }

  std::unique_ptr<Backend> create_backend(const NodeConfig& config) override {
    if (is_multicast(config.role)) fail(ScmBackend::no_multicast());
    return std::make_unique<ScmBackend>(shared_);
  }

  std::unique_ptr<Listener> listen(const NodeConfig& config, Listener::Observer observer) override {
    ScmBackend::check_host(config, shared_.ports);
    const auto open = [this](std::unique_ptr<Stream> stream,
                             std::string_view opening) -> std::optional<Request> {
      const auto record = TcpRecord::decode(opening);
      if (!record) return std::nullopt;
      const Address from = stream->remote_address();
      return Request{std::make_unique<ScmBackend>(shared_, std::move(stream), *record), std::nullopt, from,
                     record->address.gid};
    };
    return std::make_unique<TcpListener>(shared_.loop, config, TcpRecord::wire_size, open,
                                         std::move(observer));
  }

 private:
  ScmResources shared_;
};

}  // namespace

std::unique_ptr<Provider> make_scm_provider(EventLoop& loop) {
  return std::make_unique<ScmProvider>(loop);
}

}  // namespace cm
