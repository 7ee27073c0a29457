// Matches the clients that call a listener with the sockets that wait to accept one.
#include "api/arguments.hpp"
#include "api/socket_state.hpp"

namespace cm::detail {

class ListenerState final : public Actor {
 public:
  using Actor::Actor;

  void listen(const PeerOptions& options, Role role, Pending<ListenResult> operation) {
    if (listener_) return operation.finish(make_error_code(std::errc::already_connected));
    close();
    try {
      plan_ = plan_of(options, role);
      provider_ = share_provider(plan_->provider);
      listener_ = provider_->provider->listen(plan_->node,
                                              {[this](Request request) { on_request(std::move(request)); },
                                               [this](Finding failure) { on_failure(std::move(failure)); }});
      operation.finish({}, {.findings = plan_->warnings, .port = listener_->port()});
    } catch (const std::exception& thrown) {
      give_up(unless_out_of_descriptors(finding_of(thrown)));
      operation.finish(error_code_of(failure_), {.findings = failure_});
    }
  }

  void accept(SocketState& socket, Pending<OpenResult> operation) {
    if (!failure_.empty()) return operation.finish(error_code_of(failure_), {.findings = failure_});
    if (!listener_) return operation.finish(make_error_code(std::errc::not_connected));
    std::erase_if(takers_, [](const Taker& taker) { return !taker.if_waiting(); });
    takers_.push_back({std::static_pointer_cast<SocketState>(socket.shared_from_this()), operation.id()});
    socket.await_client(*plan_, std::move(operation));
    match();
  }

  void close() {
    stop(asio::error::operation_aborted);
    failure_.clear();
  }

 private:
  struct Caller {
    std::unique_ptr<Backend> backend;
    std::uint64_t number;
    TimePoint deadline;
  };
  struct Taker {
    std::shared_ptr<SocketState> if_waiting() const {
      std::shared_ptr<SocketState> alive = socket.lock();
      return alive && alive->awaits_client(operation) ? alive : nullptr;
    }
    std::weak_ptr<SocketState> socket;
    std::uint64_t operation;
  };

  void on_request(Request request) {
    constexpr std::size_t most_callers = 1024;
    if (callers_.size() == most_callers) return;
    const std::uint64_t call = ++calls_;
    // Any event before the answer means that the client, or the device, has gone.
    request.backend->attach(plan_->node, [this, call](const Event&) {
      for (Caller& caller : callers_) {
        if (caller.number == call) caller.deadline = TimePoint::min();
      }
      matching_.post();
    });
    // Nothing else says that a client has given up, and a UD accept would even succeed.
    callers_.push_back({std::move(request.backend), call, Clock::now() + plan_->node.timeout});
    match();
  }

  // The listener must not be destroyed under its own handler.
  void on_failure(Finding failure) {
    loop().post(listening_.guard([this, failure = std::move(failure)] { give_up(failure); }));
  }

  void match() {
    const TimePoint now = Clock::now();
    std::erase_if(callers_, [now](const Caller& caller) { return caller.deadline <= now; });
    for (; !callers_.empty() && !takers_.empty(); takers_.pop_front()) {
      const std::shared_ptr<SocketState> socket = takers_.front().if_waiting();
      if (!socket) continue;
      socket->take_client(provider_, std::move(callers_.front().backend));
      callers_.pop_front();
    }
    expiry_.start(callers_.empty() ? never : callers_.front().deadline, [this] { match(); });
  }

  void give_up(const Finding& failure) {
    failure_ = plan_ ? explain_failure(failure, plan_->provider, plan_->node, {}) : Findings{failure};
    stop(error_code_of(failure_));
  }

  void stop(std::error_code error) {
    for (const Taker& taker : std::exchange(takers_, {})) {
      if (const auto socket = taker.if_waiting()) socket->stop_opening(error, failure_);
    }
    listening_.renew();
    expiry_.cancel();
    callers_.clear();
    listener_.reset();
    provider_.reset();
    plan_.reset();
  }

  std::optional<SocketPlan> plan_;
  std::shared_ptr<SharedProvider> provider_;
  std::unique_ptr<Listener> listener_;
  std::deque<Caller> callers_;
  std::deque<Taker> takers_;
  Findings failure_;
  std::uint64_t calls_ = 0;
  Timer expiry_{loop()};
  Chore matching_{loop(), [this] { match(); }};
  Lifetime listening_;
};

ListenerHandle::ListenerHandle(asio::io_context& context) : state(std::make_shared<ListenerState>(context)) {}

ListenerHandle::~ListenerHandle() {
  if (state) Actor::post(std::move(state), &ListenerState::close);
}

ListenerHandle& ListenerHandle::operator=(ListenerHandle&& other) noexcept {
  ListenerHandle replaced(std::move(other));
  state.swap(replaced.state);
  return *this;
}

asio::io_context::executor_type ListenerHandle::executor() const {
  return state->context().get_executor();
}

void ListenerHandle::listen(Service service, const PeerOptions& options,
                            Owed<ListenResult> completion) const {
  const Role role = service == Service::Rc ? Role::ConnectedServer : Role::DatagramServer;
  Actor::post(state, [options, role, operation = state->begin(std::move(completion))](
                         ListenerState& self) mutable { self.listen(options, role, std::move(operation)); });
}

void ListenerHandle::close() const {
  Actor::post(state, &ListenerState::close);
}

void start_accept(const std::shared_ptr<SocketState>& socket, const ListenerHandle& listener,
                  Owed<OpenResult> completion) {
  Pending<OpenResult> operation = socket->begin(std::move(completion));
  if (&listener.state->context() != &socket->context()) {
    return operation.finish(make_error_code(std::errc::invalid_argument),
                            {.findings = {error(cause::bad_argument, "The listener is on another io_context.",
                                                "Give the socket the listener's.")}});
  }
  Actor::post(socket, [source = listener.state, operation = std::move(operation)](SocketState& self) mutable {
    source->accept(self, std::move(operation));
  });
}

}  // namespace cm::detail
