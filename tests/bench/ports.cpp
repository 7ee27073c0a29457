// bench_ports PROVIDER: prints the seconds that a host with eight InfiniBand and two RoCE ports takes to open
// them.
#include <fmt/format.h>

#include "double/fabric.hpp"
#include "mesh/member/member.hpp"

int main(int argc, char** argv) {
  using namespace cm;
  if (argc != 2) return 2;
  const verbs_double::Fabric fabric(verbs_double::gpu_hosts(1, 8, 2));
  const MeshOptions options{
      .hosts = parse_host_file("127.0.0.[1-2] rails=all", "hosts"), .self = "127.0.0.1", .provider = argv[1]};
  EventLoop loop;
  Directory directory(options);
  Member member(loop, options, directory, 1, [] { return false; });
  const TimePoint began = Clock::now();
  const auto opened = std::get<control::Opened>(*member.answer(control::Open{}));
  fmt::print("{:.3f} s, {} calls\n", to_seconds(Clock::now() - began), fabric.call_count());
  return opened.contacts.size() == 10 && first_error(opened.findings) == nullptr ? 0 : 1;
}
