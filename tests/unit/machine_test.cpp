// Each state of each role: its success, error, timeout and cancellation.
#include "machine_driver.hpp"

namespace cm::samples::machine_test {
namespace {

using enum State;

constexpr Step bind{Binding, Action::Bind};
constexpr Step resolve_address{ResolvingAddress, Action::ResolveAddress};
constexpr Step resolve_route{ResolvingRoute, Action::ResolveRoute};
constexpr Step verify{Verifying, Action::Inspect};
constexpr Step create_queue{InitializingQp, Action::CreateQueue};
constexpr Step join{Joining, Action::Join};
constexpr Step connect{Connecting, Action::Connect};
constexpr Step accept{Accepting, Action::Accept};
constexpr Step check{CheckingPeer, Action::Inspect};
constexpr Step run{Ready, Action::Run};
constexpr Step drain{Draining, Action::Drain};
constexpr Step closed{Closed, Action::Release};

std::vector<Step> set_up_of(Role role) {
  if (is_multicast(role)) return {bind, resolve_address, verify, create_queue, join, check};
  if (is_client(role)) return {bind, resolve_address, resolve_route, verify, create_queue, connect, check};
  if (is_server(role)) return {verify, create_queue, accept, check};
  return {bind, verify, create_queue, check};
}

// A client waits for an answer, so a server that fails before it accepts must reject.
Step failure_in(Role role, State state) {
  const bool rejects = is_server(role) && (state == Verifying || state == InitializingQp);
  return {Failed, rejects ? Action::RejectAndRelease : Action::Release};
}

class EachRole : public testing::TestWithParam<Role> {
 protected:
  /// Gives `test` a new machine in each set-up state of the role, and then in each of `more`.
  static void in_each_state(std::vector<State> more, const std::function<void(Driver&, State)>& test) {
    for (const Step& step : set_up_of(GetParam())) more.push_back(step.first);
    for (const State state : more) {
      SCOPED_TRACE(testing::Message() << "in state " << static_cast<int>(state));
      Driver driver(GetParam());
      driver.advance_to(state);
      test(driver, state);
    }
  }
};

std::string role_name(const testing::TestParamInfo<Role>& role) {
  constexpr const char* names[] = {"MulticastSender", "MulticastReceiver", "DatagramClient", "DatagramServer",
                                   "DatagramPort",    "ConnectedClient",   "ConnectedServer"};
  return names[role.index];
}

INSTANTIATE_TEST_SUITE_P(Machine, EachRole, testing::ValuesIn(all_roles), role_name);

TEST_P(EachRole, TakesItsOwnStepsInOrder) {
  Driver driver(GetParam());
  for (const Step& step : set_up_of(GetParam())) EXPECT_EQ(driver.succeed(), step);
  for (const Step& step : {run, drain, closed}) EXPECT_EQ(driver.succeed(), step);
  EXPECT_EQ(driver.cause(), "none");
  EXPECT_TRUE(driver.machine.warnings().empty());
}

TEST_P(EachRole, AnErrorEndsItWithThatFinding) {
  for (const Kind kind : {Kind::Failure, Kind::Setback}) {
    in_each_state({Ready}, [&](Driver& driver, State state) {
      EXPECT_EQ(driver.send(kind, cause::no_route), failure_in(GetParam(), state));
      EXPECT_EQ(driver.cause(), cause::no_route);
    });
  }
}

TEST_P(EachRole, ATimeoutBlamesWhatTheStateWaitedFor) {
  in_each_state({}, [](Driver& driver, State state) {
    driver.config.timeout = 1500ms;
    ASSERT_EQ(driver.send(Kind::Timeout), failure_in(GetParam(), state));
    const bool waits_for_peer = state == ResolvingRoute || state == Connecting || state == Accepting ||
                                (state == ResolvingAddress && is_client(GetParam()));
    const std::string& message = driver.machine.problem().value().message;
    EXPECT_EQ(driver.cause(), waits_for_peer     ? cause::peer_unreachable
                              : state == Joining ? cause::no_subnet_manager
                                                 : cause::system_error);
    EXPECT_EQ(message.find("198.18.0.2") != std::string::npos, waits_for_peer) << message;
    EXPECT_TRUE(message.ends_with("within 1.5 s.")) << message;
  });
}

TEST_P(EachRole, CancelReleasesAtOnceAndIsNoFault) {
  in_each_state({Idle, Ready, Draining}, [](Driver& driver, State) {
    const Kind late_success = driver.success();
    EXPECT_EQ(driver.send(Kind::Cancel), closed);
    EXPECT_EQ(driver.send(late_success), Step(Closed, Action::None));
    EXPECT_EQ(driver.cause(), "none");
  });
}

TEST_P(EachRole, CloseBeforeReadyHasNothingToDrain) {
  in_each_state({Idle}, [](Driver& driver, State) { EXPECT_EQ(driver.send(Kind::Close), closed); });
}

TEST_P(EachRole, TheFirstFailureStands) {
  in_each_state({Ready}, [](Driver& driver, State) {
    driver.send(Kind::Failure, cause::port_down);
    for (const Kind kind : {Kind::Failure, Kind::Timeout, Kind::Cancel, Kind::StepDone, Kind::Start}) {
      EXPECT_EQ(driver.send(kind), Step(Failed, Action::None));
    }
    EXPECT_EQ(driver.cause(), cause::port_down);
  });
}

TEST_P(EachRole, AnEventForAnotherStateChangesNothing) {
  in_each_state({Ready}, [](Driver& driver, State state) {
    const Kind stray = driver.success() == Kind::Inspected ? Kind::StepDone : Kind::Inspected;
    for (const Kind kind : {Kind::Start, stray, Kind::OutOfPatience}) {
      EXPECT_EQ(driver.send(kind), Step(state, Action::None));
    }
  });
}

TEST_P(EachRole, OnlyAJoinGetsMoreTimeForProgress) {
  in_each_state({Ready}, [](Driver& driver, State state) {
    EXPECT_EQ(driver.send(Kind::Progress),
              Step(state, state == Joining ? Action::KeepWaiting : Action::None));
  });
}

TEST_P(EachRole, APeerThatClosesIsOnlyNoted) {
  in_each_state({Ready}, [](Driver& driver, State state) {
    EXPECT_FALSE(driver.machine.peer_closed());
    EXPECT_EQ(driver.send(Kind::PeerClosed), Step(state, Action::None));
    EXPECT_TRUE(driver.machine.peer_closed());
  });
}

TEST_P(EachRole, IdleAndReadyHaveNoDeadline) {
  Driver driver(GetParam());
  EXPECT_EQ(driver.send(Kind::Timeout), Step(Idle, Action::None));
  EXPECT_EQ(driver.send(Kind::Failure), Step(Idle, Action::None));
  driver.advance_to(Ready);
  EXPECT_EQ(driver.send(Kind::Timeout), Step(Ready, Action::None));
}

TEST_P(EachRole, ADrainEndsWellHoweverItEnds) {
  for (const Kind kind : {Kind::StepDone, Kind::PeerClosed, Kind::Timeout, Kind::Failure}) {
    Driver driver(GetParam());
    driver.advance_to(Draining);
    EXPECT_EQ(driver.send(Kind::QueueBroken), Step(Draining, Action::None));
    EXPECT_EQ(driver.send(Kind::Close), Step(Draining, Action::None));
    EXPECT_EQ(driver.send(kind), closed);
    EXPECT_EQ(driver.cause(), "none");
  }
}

TEST_P(EachRole, ADatagramAboveTheMtuIsRefusedBeforeTheQueueExists) {
  Driver driver(GetParam());
  driver.config.plan.size = 1025;
  driver.advance_to(Verifying);
  if (is_connected(GetParam())) {
    EXPECT_EQ(driver.succeed(), create_queue);
    driver.advance_to(Ready);
    return;
  }
  ASSERT_EQ(driver.succeed(), failure_in(GetParam(), Verifying));
  const Finding& finding = driver.machine.problem().value();
  EXPECT_EQ(finding.message, "message_size 1025 is larger than active mtu 1024");
  EXPECT_EQ(return_status(finding), -EINVAL);
}

TEST_P(EachRole, AWholeMtuPassesAndSoDoesAnySizeWithCountZero) {
  for (const Plan plan : {Plan{.size = 1024}, Plan{.size = 1025, .count = 0}}) {
    Driver driver(GetParam());
    driver.config.plan = plan;
    driver.advance_to(Ready);
    EXPECT_EQ(driver.cause(), "none");
  }
}

TEST(Machine, AGroupThatIsNoIpAddressIsNotResolved) {
  for (const Address& group : {Address::infiniband(Gid::parse("ff12:401b::1").value()), ip("0.0.0.0")}) {
    Driver driver(Role::MulticastReceiver);
    driver.config.groups = {group};
    driver.advance_to(Binding);
    EXPECT_EQ(driver.succeed(), verify);
  }
}

TEST(Machine, AGroupMtuThatOnlyTheJoinRevealsIsCheckedToo) {
  Driver driver(Role::MulticastSender);
  driver.config.plan.size = 1000;
  driver.advance_to(CheckingPeer);
  driver.facts.group_mtu = 512;
  EXPECT_EQ(driver.succeed(), Step(Failed, Action::Release));
  EXPECT_EQ(driver.cause(), cause::group_mtu);
}

TEST(Machine, APeerWithAnotherPlanEndsIt) {
  Driver driver(Role::DatagramServer);
  driver.facts.peer = Hello{.plan = {.count = 11}, .active_mtu = 1024};
  driver.advance_to(CheckingPeer);
  EXPECT_EQ(driver.succeed(), Step(Failed, Action::Release));
  EXPECT_EQ(driver.cause(), cause::parameter_mismatch);
}

}  // namespace
}  // namespace cm::samples::machine_test
