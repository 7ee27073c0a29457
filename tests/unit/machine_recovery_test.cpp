// Trying again: a client's patience, recovery after Ready, and any order of events at all.
#include <random>
#include <set>

#include "machine_driver.hpp"

namespace cm::samples::machine_recovery_test {
namespace {

using enum State;

constexpr Step rejoin{Joining, Action::Join};
constexpr Step repair{InitializingQp, Action::RepairQueue};
constexpr Step recheck{CheckingPeer, Action::Inspect};
constexpr Step resume{Ready, Action::Run};
constexpr Step wait_and_retry{Pausing, Action::Pause};
constexpr Step give_up{Failed, Action::Release};

NodeConfig patient(Role role) {
  NodeConfig config = config_for(role);
  config.patience = 60s;
  return config;
}

TEST(Patience, AClientStartsAgainAfterASetbackInAnyStep) {
  for (const Role role : {Role::DatagramClient, Role::ConnectedClient}) {
    Driver driver(patient(role));
    for (const State state :
         {Binding, ResolvingAddress, ResolvingRoute, Verifying, InitializingQp, Connecting, CheckingPeer}) {
      driver.advance_to(state);
      driver.send(Kind::PeerClosed);
      EXPECT_EQ(driver.send(Kind::Setback, cause::no_listener), Step(Pausing, Action::ReleaseAndPause));
      EXPECT_EQ(driver.send(Kind::Setback), Step(Pausing, Action::None));
      EXPECT_EQ(driver.cause(), cause::no_listener);
      EXPECT_EQ(driver.send(Kind::Timeout), Step(Binding, Action::Bind));
      EXPECT_FALSE(driver.machine.peer_closed());
    }
    driver.advance_to(Ready);
    EXPECT_EQ(driver.cause(), "none");
  }
}

TEST(Patience, EndsInAPauseWithTheLatestSetback) {
  Driver driver(patient(Role::ConnectedClient));
  for (const char* reason : {cause::peer_unreachable, cause::no_listener}) {
    driver.advance_to(Connecting);
    driver.send(Kind::Setback, reason);
  }
  EXPECT_EQ(driver.send(Kind::OutOfPatience), give_up);
  EXPECT_EQ(driver.cause(), cause::no_listener);
}

TEST(Patience, LetsATryThatHasBegunFinish) {
  for (const auto& [outcome, step] : {std::pair(Kind::StepDone, recheck), {Kind::Setback, give_up}}) {
    Driver driver(patient(Role::DatagramClient));
    driver.advance_to(Connecting);
    EXPECT_EQ(driver.send(Kind::OutOfPatience), Step(Connecting, Action::None));
    EXPECT_EQ(driver.send(outcome), step);
  }
}

TEST(Patience, CoversOnlyAClientsSetbacksBeforeReady) {
  const std::tuple<Role, State, Kind> cases[] = {{Role::DatagramClient, Connecting, Kind::Failure},
                                                 {Role::DatagramClient, Connecting, Kind::Timeout},
                                                 {Role::DatagramClient, Ready, Kind::Setback},
                                                 {Role::MulticastSender, Joining, Kind::Setback},
                                                 {Role::DatagramServer, Accepting, Kind::Setback}};
  for (const auto& [role, state, kind] : cases) {
    Driver driver(patient(role));
    driver.advance_to(state);
    EXPECT_EQ(driver.send(kind), give_up);
  }
}

TEST(Patience, APauseCanBeCancelledAndKeepsItsReason) {
  for (const Kind kind : {Kind::Cancel, Kind::Close}) {
    Driver driver(patient(Role::DatagramClient));
    driver.advance_to(Connecting);
    driver.send(Kind::Setback, cause::no_listener);
    EXPECT_EQ(driver.send(kind), Step(Closed, Action::Release));
    EXPECT_EQ(driver.cause(), cause::no_listener);
  }
}

class Recovery : public testing::Test {
 protected:
  void SetUp() override { member.advance_to(Ready); }
  Driver member{Role::MulticastReceiver};
};

TEST_F(Recovery, ALostMembershipIsJoinedAgain) {
  EXPECT_EQ(member.send(Kind::MembershipLost, cause::port_down), rejoin);
  EXPECT_TRUE(member.machine.is_recovering());
  EXPECT_EQ(member.cause(), cause::port_down);
  EXPECT_EQ(member.send(Kind::MembershipLost), Step(Joining, Action::None));
  EXPECT_EQ(member.succeed(), recheck);
  EXPECT_EQ(member.succeed(), resume);
  EXPECT_FALSE(member.machine.is_recovering());
  EXPECT_EQ(member.cause(), "none");
}

TEST_F(Recovery, AMembershipLostJustAfterTheRejoinIsJoinedOnceMore) {
  member.send(Kind::MembershipLost);
  member.advance_to(CheckingPeer);
  EXPECT_EQ(member.send(Kind::MembershipLost), rejoin);
  EXPECT_EQ(member.send(Kind::Inspected), Step(Joining, Action::None));
  for (const Step& step : {recheck, resume}) EXPECT_EQ(member.succeed(), step);
}

TEST_F(Recovery, ABrokenQueueIsRepairedAndThenJoined) {
  EXPECT_EQ(member.send(Kind::QueueBroken), repair);
  for (const Step& step : {rejoin, recheck, resume}) EXPECT_EQ(member.succeed(), step);
}

TEST_F(Recovery, AQueueThatBreaksDuringTheRejoinIsRepairedBeforeReady) {
  member.send(Kind::MembershipLost);
  EXPECT_EQ(member.send(Kind::QueueBroken), Step(Joining, Action::None));
  for (const Step& step : {recheck, repair, rejoin, recheck, resume}) EXPECT_EQ(member.succeed(), step);
}

TEST_F(Recovery, AStepThatFailsInAnyWayIsTriedAgain) {
  member.send(Kind::QueueBroken, cause::port_down);
  for (const Step& step : {repair, rejoin}) {
    member.advance_to(step.first);
    for (const Kind kind : {Kind::Failure, Kind::Setback, Kind::Timeout}) {
      EXPECT_EQ(member.send(kind), wait_and_retry);
      EXPECT_EQ(member.send(Kind::Timeout), step);
    }
  }
  EXPECT_EQ(member.send(Kind::OutOfPatience), Step(Joining, Action::None));
  EXPECT_EQ(member.send(Kind::Timeout), give_up);
  EXPECT_EQ(member.cause(), cause::port_down);
  EXPECT_FALSE(member.machine.is_recovering());
}

TEST_F(Recovery, ThePortExplainsWorkThatFailedJustBeforeItsEvent) {
  for (const Kind kind : {Kind::QueueBroken, Kind::MembershipLost, Kind::Failure}) {
    for (const char* reason : {cause::port_down, cause::pkey_missing}) {
      Driver sender(Role::MulticastSender);
      sender.advance_to(Ready);
      sender.send(Kind::QueueBroken, cause::system_error);
      sender.send(kind, reason);
      EXPECT_EQ(sender.cause(), reason);
    }
  }
}

TEST_F(Recovery, KeepsItsReasonWhenALaterOneSaysNoMore) {
  for (const auto& [first, later] : {std::pair(cause::system_error, cause::peer_unreachable),
                                     std::pair(cause::pkey_missing, cause::port_down)}) {
    Driver sender(Role::MulticastSender);
    sender.advance_to(Ready);
    sender.send(Kind::QueueBroken, first);
    sender.send(Kind::Failure, later);
    EXPECT_EQ(sender.cause(), first);
  }
}

TEST_F(Recovery, EachOneHasItsOwnPatience) {
  member.send(Kind::MembershipLost);
  member.send(Kind::OutOfPatience);
  member.advance_to(Ready);
  member.send(Kind::MembershipLost);
  EXPECT_EQ(member.send(Kind::Failure), wait_and_retry);
  EXPECT_EQ(member.send(Kind::OutOfPatience), give_up);
}

TEST_F(Recovery, ARemovedDeviceEndsIt) {
  member.send(Kind::MembershipLost, cause::port_down);
  EXPECT_EQ(member.send(Kind::Failure, cause::device_removed), give_up);
  EXPECT_EQ(member.cause(), cause::device_removed);
}

TEST_F(Recovery, AnMtuThatShrankMeanwhileEndsIt) {
  member.config.plan.size = 1024;
  member.send(Kind::MembershipLost);
  member.facts = facts_on(roce_port(512));
  member.advance_to(Failed);
  EXPECT_EQ(member.cause(), cause::message_too_large);
}

TEST_F(Recovery, AUnicastDatagramQueueIsRepairedWithNoNewHandshake) {
  for (const Role role : {Role::DatagramClient, Role::DatagramServer, Role::DatagramPort}) {
    Driver driver(role);
    driver.facts.peer = Hello{.active_mtu = 4096};
    driver.advance_to(Ready);
    EXPECT_EQ(driver.send(Kind::MembershipLost), Step(Ready, Action::None));
    EXPECT_EQ(driver.send(Kind::QueueBroken), repair);
    for (const Step& step : {recheck, resume}) EXPECT_EQ(driver.succeed(), step);
    EXPECT_EQ(driver.machine.warnings().size(), 1U) << "The unequal MTUs are reported once.";

    driver.send(Kind::QueueBroken);
    EXPECT_EQ(driver.send(Kind::Failure, cause::device_removed), give_up) << "An accepted request stays so.";
  }
}

TEST_F(Recovery, IsNotForConnectionsNorForANodeThatWasNeverReady) {
  const std::tuple<Role, State, Kind> cases[] = {{Role::ConnectedClient, Ready, Kind::QueueBroken},
                                                 {Role::ConnectedServer, Ready, Kind::QueueBroken},
                                                 {Role::MulticastSender, Joining, Kind::QueueBroken},
                                                 {Role::MulticastSender, CheckingPeer, Kind::MembershipLost}};
  for (const auto& [role, state, kind] : cases) {
    Driver driver(role);
    driver.advance_to(state);
    EXPECT_EQ(driver.send(kind, cause::peer_lost), give_up);
    EXPECT_EQ(driver.cause(), cause::peer_lost);
  }
}

// What a provider would hold, had it done each action that the machine asked for.
struct Ledger {
  void perform(Action action, Role role) {
    EXPECT_TRUE(releases == 0 || action == Action::None) << "It acts after the release.";
    switch (action) {
      case Action::CreateQueue: EXPECT_FALSE(std::exchange(has_queue, true)); break;
      case Action::RepairQueue:
      case Action::Join:
      case Action::Connect:
      case Action::Run:
      case Action::Drain: EXPECT_TRUE(has_queue); break;
      case Action::Accept: EXPECT_TRUE(has_queue && !std::exchange(accepted, true)); break;
      case Action::ReleaseAndPause: has_queue = false; break;
      case Action::RejectAndRelease: EXPECT_TRUE(is_server(role) && !accepted); [[fallthrough]];
      case Action::Release: ++releases; break;
      default: break;
    }
  }

  bool has_queue = false;
  bool accepted = false;
  int releases = 0;
};

void walk(unsigned seed, std::set<State>& visited) {
  std::mt19937 random(seed);
  const Role role = all_roles[seed % std::size(all_roles)];
  Driver driver(random() % 2 == 0 ? patient(role) : config_for(role));
  if (random() % 10 == 0) driver.config.plan.size = 5000;
  Ledger ledger;
  const auto send = [&](Kind kind) {
    const auto [state, action] = driver.send(kind, random() % 8 == 0 ? cause::device_removed : cause::loss);
    ledger.perform(action, role);
    visited.insert(state);
    EXPECT_EQ(ledger.releases, driver.machine.has_ended() ? 1 : 0);
    EXPECT_TRUE((state != Failed && state != Pausing) || driver.cause() != "none");
    EXPECT_TRUE(state != Ready || (driver.cause() == "none" && !driver.machine.is_recovering()));
  };
  // Mostly success, or few walks would get as far as a recovery.
  constexpr unsigned kinds = static_cast<unsigned>(Kind::Cancel) + 1;
  for (auto steps = random() % 60; steps > 0; --steps) {
    const bool disturb = driver.machine.state() == Ready || random() % 4 == 0;
    send(disturb ? static_cast<Kind>(random() % kinds) : driver.success());
  }
  // From wherever that led, silence must end it: nothing comes now but the driver's own timers.
  if (driver.machine.state() == Idle || driver.machine.state() == Ready) send(driver.success());
  for (const Kind kind : {Kind::OutOfPatience, Kind::Timeout}) send(kind);
  EXPECT_TRUE(driver.machine.has_ended());
}

TEST(RandomWalk, AlwaysEndsAndReleasesExactlyOnce) {
  std::set<State> visited;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    walk(seed, visited);
    ASSERT_FALSE(HasFailure()) << "with seed " << seed;
  }
  EXPECT_EQ(visited.size(), static_cast<std::size_t>(Failed) + 1) << "The walks miss a state.";
}

}  // namespace
}  // namespace cm::samples::machine_recovery_test
