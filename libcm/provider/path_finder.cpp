#include "provider/path_finder.hpp"

#include <fmt/format.h>

#include "core/mtu.hpp"

namespace cm {
namespace {

constexpr Duration rest_after_silence = 10s;

PathAnswer not_asked(const Finding& reason) {
  std::string problem = reason.message;
  if (problem.ends_with('.')) problem.pop_back();
  return {.problem = "this host could not ask (" + problem + ")"};
}

PathAnswer no_answer_within(Duration timeout) {
  return {.state = PathAnswer::State::Silent,
          .problem = fmt::format("the subnet manager did not answer within {:g} s", to_seconds(timeout))};
}

}  // namespace

std::unique_ptr<PathFinder::Query> PathFinder::find(const PathQuestion& question, Answered answered) {
  return std::make_unique<Query>(*this, question, std::move(answered));
}

PathAnswer PathFinder::await(const PathQuestion& question) {
  std::optional<PathAnswer> result;
  const auto query = find(question, [&](const PathAnswer& answer) { result = answer; });
  loop_.run_until([&] { return result.has_value(); });
  return result.value_or(PathAnswer{.problem = "the run was interrupted"});
}

PathFinder::Query::Query(PathFinder& finder, const PathQuestion& question, Answered answered)
    : finder_(finder), question_(question), answered_(std::move(answered)), timer_(finder.loop_) {
  const TimePoint now = Clock::now();
  if (now < finder_.silent_until_[question.source.gid()]) {
    finish(no_answer_within(question.timeout));
    return;
  }
  timer_.start(now + question.timeout, [this] { give_up(); });
  try {
    ask();
  } catch (const Failure& failure) {
    finish(not_asked(failure.finding()));
  }
}

void PathFinder::Query::ask() {
  if (!finder_.channel_) finder_.channel_.emplace(finder_.loop_);
  id_.emplace(*finder_.channel_, RDMA_PS_UDP, [this](const CmEvent& event) {
    try {
      on_event(event);
    } catch (const Failure& failure) {
      finish(not_asked(failure.finding()));
    }
  });
  rdma_cm_id* id = id_->get();
  if (std::optional<std::uint8_t> tos = question_.tos)
    check_call(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &*tos, 1), "rdma_set_option");
  const auto address = [&](const Address& end) { return CmAddress(end, 0, id->ps, question_.pkey); };
  check_call(rdma_bind_addr(id, address(question_.source).get()), "rdma_bind_addr");
  check_call(rdma_resolve_addr(id, nullptr, address(question_.destination).get(), timeout_ms()),
             "rdma_resolve_addr");
}

void PathFinder::Query::on_event(const CmEvent& event) {
  const rdma_route& route = (*id_)->route;
  if (event.type == RDMA_CM_EVENT_ADDR_RESOLVED) {
    reached_manager_ = true;
    check_call(rdma_resolve_route(id_->get(), timeout_ms()), "rdma_resolve_route");
  } else if (event.type == RDMA_CM_EVENT_ROUTE_RESOLVED && route.num_paths > 0 &&
             mtu_bytes(route.path_rec->mtu) != 0) {
    finish({.state = PathAnswer::State::Found,
            .path = {mtu_bytes(route.path_rec->mtu), route.path_rec->sl},
            .rate_code = route.path_rec->rate});
  } else if (event.status == -ETIMEDOUT) {
    give_up();
  } else if (event.type == RDMA_CM_EVENT_ROUTE_ERROR) {
    finish({.state = PathAnswer::State::Refused, .problem = "the subnet manager gave none, or has stopped"});
  } else {
    finish({.problem = fmt::format("this host could not ask ({})", rdma_event_str(event.type))});
  }
}

void PathFinder::Query::give_up() {
  if (!reached_manager_) return finish({.problem = question_.destination.text() + " did not answer"});
  finder_.silent_until_[question_.source.gid()] = Clock::now() + rest_after_silence;
  finish(no_answer_within(question_.timeout));
}

// By way of the timer, so that the id is not destroyed under its own handler.
void PathFinder::Query::finish(PathAnswer answer) {
  timer_.start(Clock::now(), [this, answer = std::move(answer)] {
    id_.reset();
    std::exchange(answered_, nullptr)(PathAnswer(answer));
  });
}

int PathFinder::Query::timeout_ms() const {
  return static_cast<int>(std::clamp(to_seconds(question_.timeout) * 1000, 10.0, 60000.0));
}

}  // namespace cm
