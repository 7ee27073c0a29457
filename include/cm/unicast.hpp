// Messages between a client and a server: UD datagrams, or an RC connection.
#pragma once

#include <cm/socket.hpp>

namespace cm {

// Later releases may add members at the end of each struct.

/// For both ends. The sockets that a listener gives out have its options.
struct PeerOptions {
  std::string host = {};         ///< The server's name or address. A listener leaves it empty.
  std::string source = {};       ///< The numeric local address, which chooses the device. Empty: any.
  std::string provider = "cma";  ///< "cma", "scm", or for UD "ip".
  /// The server's. Unset: 7174 for UD and 18515 for RC, as the tools have. For a listener 0 is any that is
  /// free.
  std::optional<std::uint16_t> port = {};
  std::optional<std::uint16_t> partition = {};  ///< A pkey, such as 0x8001.
  std::uint32_t queue_depth = 256;              ///< Messages that can wait between receives, roughly.
  /// For each step of the set-up, and for a whole recovery of a UD queue.
  std::chrono::milliseconds timeout = std::chrono::seconds(5);
  /// The longest that an accept, a receive, a send or a flush waits. Zero is no limit.
  std::chrono::milliseconds wait_limit = {};
  /// How long a client keeps trying a server that is not there yet. Zero is one try.
  std::chrono::milliseconds patience = {};
  Tunables tunables = {};
};

struct ListenResult {
  std::vector<Finding> findings = {};
  std::uint16_t port = 0;
};

enum class Service { Ud, Rc };

namespace detail {
class ListenerState;

/// Closes the listener when it goes.
struct ListenerHandle {
  explicit ListenerHandle(asio::io_context& context);
  ListenerHandle(ListenerHandle&& other) noexcept = default;
  ListenerHandle& operator=(ListenerHandle&& other) noexcept;
  ~ListenerHandle();

  asio::io_context::executor_type executor() const;
  void listen(Service service, const PeerOptions& options, Owed<ListenResult> completion) const;
  void close() const;

  std::shared_ptr<ListenerState> state;
};

void start_connect(const std::shared_ptr<SocketState>& socket, Service service, const PeerOptions& options,
                   Owed<OpenResult> completion);
void start_accept(const std::shared_ptr<SocketState>& socket, const ListenerHandle& listener,
                  Owed<OpenResult> completion);
}  // namespace detail

/// Takes clients' calls, which sockets then accept. Threads and lifetimes are as for a `Socket`.
template <Service service>
class BasicListener {
 public:
  explicit BasicListener(asio::io_context& context) : handle_(context) {}

  asio::any_io_executor get_executor() const { return handle_.executor(); }

  /// Completes with `void(std::error_code, ListenResult)` as soon as the context runs, since it waits for
  /// nothing. Fails with `std::errc::already_connected` while it listens.
  template <asio::completion_token_for<void(std::error_code, ListenResult)> Token>
  auto async_listen(PeerOptions options, Token&& token) {
    return detail::initiate<ListenResult>(handle_.executor(), std::forward<Token>(token),
                                          [this, options = std::move(options)](auto completion) {
                                            handle_.listen(service, options, std::move(completion));
                                          });
  }

  /// As the destructor does: refuses the clients that wait, and aborts the accepts that have no client yet.
  /// Sockets that are open stay so.
  void close() { handle_.close(); }

 private:
  template <Service>
  friend class PeerSocket;
  detail::ListenerHandle handle_;
};

/// One end of a pair. Both ways to open it complete with `void(std::error_code, OpenResult)`, and fail with
/// `std::errc::already_connected` unless it is new, closed or has failed.
template <Service service>
class PeerSocket : public Socket {
 public:
  explicit PeerSocket(asio::io_context& context) : Socket(context) {}

  /// Resolves the server's name, address and route, and calls it.
  template <asio::completion_token_for<void(std::error_code, OpenResult)> Token>
  auto async_connect(PeerOptions options, Token&& token) {
    return detail::initiate<OpenResult>(
        executor(), std::forward<Token>(token), [this, options = std::move(options)](auto completion) {
          detail::start_connect(this->state(), service, options, std::move(completion));
        });
  }

  /// Takes the next client of a listener on the same io_context. Several sockets may wait at once. If that
  /// client's set-up fails, the error is `std::errc::connection_aborted` and the listener goes on.
  template <asio::completion_token_for<void(std::error_code, OpenResult)> Token>
  auto async_accept(BasicListener<service>& listener, Token&& token) {
    return detail::initiate<OpenResult>(
        executor(), std::forward<Token>(token), [this, &listener](auto completion) {
          detail::start_accept(this->state(), listener.handle_, std::move(completion));
        });
  }
};

/// Datagrams of at most one MTU, which may be lost. Nothing tells it that its peer has left. Under "cma" a
/// server learns where its client is from the first datagram; a send before that fails with
/// `std::errc::destination_address_required`.
using UdSocket = PeerSocket<Service::Ud>;
using UdListener = BasicListener<Service::Ud>;

/// Messages that arrive whole, once and in order, or else the connection fails.
using RcSocket = PeerSocket<Service::Rc>;
using RcListener = BasicListener<Service::Rc>;

}  // namespace cm
