#include "watch/metrics_server.hpp"

#include <fmt/format.h>
#include <microhttpd.h>

#include "core/group_list.hpp"

namespace cm {
namespace {

constexpr unsigned most_clients = 64;
constexpr unsigned most_clients_an_address = 16;
constexpr std::size_t most_bytes_a_request = 16 << 10;
constexpr unsigned longest_silence_seconds = 5;
constexpr Duration longest_visit = 20s;

std::shared_ptr<MHD_Response> response_of(std::string text) {
  std::shared_ptr<MHD_Response> response(
      MHD_create_response_from_buffer(text.size(), text.data(), MHD_RESPMEM_MUST_COPY), MHD_destroy_response);
  if (!response) throw std::bad_alloc();
  MHD_add_response_header(response.get(), MHD_HTTP_HEADER_CONTENT_TYPE,
                          "text/plain; version=0.0.4; charset=utf-8");
  MHD_add_response_header(response.get(), MHD_HTTP_HEADER_CONNECTION, "close");
  return response;
}

}  // namespace

struct MetricsServer::Callbacks {
  static MHD_Result on_request(void* owner, MHD_Connection* connection, const char* path, const char* method,
                               const char* /*version*/, const char* /*body*/, std::size_t* /*body_size*/,
                               void** /*state*/) {
    static const std::shared_ptr<MHD_Response> hint = response_of("Only GET /metrics is served.\n");
    if (std::string_view(method) != MHD_HTTP_METHOD_GET && std::string_view(method) != MHD_HTTP_METHOD_HEAD)
      return MHD_queue_response(connection, MHD_HTTP_METHOD_NOT_ALLOWED, hint.get());
    if (std::string_view(path) != "/metrics")
      return MHD_queue_response(connection, MHD_HTTP_NOT_FOUND, hint.get());
    auto& server = *static_cast<MetricsServer*>(owner);
    const std::lock_guard held(server.mutex_);
    return MHD_queue_response(connection, MHD_HTTP_OK, server.page_.get());
  }

  static void on_client(void* owner, MHD_Connection* connection, void** /*state*/,
                        MHD_ConnectionNotificationCode code) {
    auto& server = *static_cast<MetricsServer*>(owner);
    const int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    const std::lock_guard held(server.mutex_);
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
      server.clients_[socket] = Clock::now();
    } else {
      server.clients_.erase(socket);
    }
  }
};

MetricsServer::MetricsServer(const Address& address, std::uint16_t port)
    : page_(response_of("")), daemon_(nullptr, MHD_stop_daemon) {
  const sockaddr_storage local = address.to_sockaddr(port);
  const unsigned flags =
      MHD_USE_AUTO_INTERNAL_THREAD | (address.family() == Address::Family::Ipv6 ? MHD_USE_DUAL_STACK : 0);
  daemon_.reset(MHD_start_daemon(
      flags, port, nullptr, nullptr, Callbacks::on_request, this, MHD_OPTION_SOCK_ADDR, &local,
      MHD_OPTION_CONNECTION_LIMIT, most_clients, MHD_OPTION_PER_IP_CONNECTION_LIMIT, most_clients_an_address,
      MHD_OPTION_CONNECTION_MEMORY_LIMIT, most_bytes_a_request, MHD_OPTION_CONNECTION_TIMEOUT,
      longest_silence_seconds, MHD_OPTION_NOTIFY_CONNECTION, Callbacks::on_client, this, MHD_OPTION_END));
  if (daemon_) return;
  const int error_number = errno;
  Finding finding = call_failed("listen", error_number);
  finding.message =
      fmt::format("Cannot serve metrics at {}: {}.", with_port(address, port), error_text(error_number));
  finding.fix = "Give --listen an address of this host, and a port that is free.";
  fail(std::move(finding));
}

void MetricsServer::publish(const std::string& text) {
  std::shared_ptr<MHD_Response> page = response_of(text);
  const std::lock_guard held(mutex_);
  page_.swap(page);
}

void MetricsServer::end_slow_clients() {
  const std::lock_guard held(mutex_);
  for (const auto& [socket, since] : clients_) {
    if (Clock::now() - since > longest_visit) shutdown(socket, SHUT_RDWR);
  }
}

}  // namespace cm
