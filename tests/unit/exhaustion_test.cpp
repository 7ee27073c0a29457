// Whatever is thrown becomes a finding.
#include "core/exhaustion.hpp"

#include <gtest/gtest.h>

#include <iostream>
#include <thread>

#include "common/program.hpp"

namespace cm::exhaustion_test {
namespace {

TEST(Exhaustion, EachShortageIsNamed) {
  const auto of_errno = [](int number) {
    return finding_of(std::system_error(number, std::generic_category()));
  };
  const std::pair<Finding, const char*> shortages[] = {{finding_of(std::bad_alloc()), "out of memory"},
                                                       {of_errno(EMFILE), "out of descriptors"},
                                                       {of_errno(EAGAIN), "thread could not be started"}};
  for (const auto& [finding, words] : shortages) {
    EXPECT_EQ(finding.cause, cause::resource_limit);
    EXPECT_NE(finding.message.find(words), std::string::npos) << finding.message;
  }
  EXPECT_EQ(finding_of(std::out_of_range("at")).cause, cause::system_error);
}

TEST(Exhaustion, MissingDeviceStaysThatWhileDescriptorsAreLeft) {
  EXPECT_EQ(unless_out_of_descriptors(error(cause::no_device, "", "")).cause, cause::no_device);
}

void throw_where_nothing_catches() {
  const tools::LastResort last_resort([](const Finding& finding) {
    std::cerr << finding.cause;
    return 3;
  });
  std::thread([] { throw std::bad_alloc(); }).join();
}

TEST(ExhaustionDeathTest, UncaughtExceptionIsReportedAndDoesNotAbort) {
  EXPECT_EXIT(throw_where_nothing_catches(), testing::ExitedWithCode(3), "resource_limit");
}

}  // namespace
}  // namespace cm::exhaustion_test
