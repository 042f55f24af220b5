#include <rapidcheck.h>

#include <algorithm>

#include <gtest/gtest.h>

#include "control/jobs/array_spec.h"
#include "core/quantity.h"
#include "simulate/job_trace.h"

namespace tranche::test {
namespace {

TEST(Property, AnyTextIsReadOrRefusedWithANextStep) {
  EXPECT_TRUE(rc::check([] {
    const auto text = *rc::gen::container<std::string>(
        rc::gen::elementOf(std::string("0199.:-,% dhmsGiB\n\xff")));
    const auto advises = [](const auto& result) {
      return result || std::ranges::count(result.error().message, '\n') == 1;
    };
    RC_ASSERT(advises(parse_size(text)));
    RC_ASSERT(advises(parse_duration(text)));
    RC_ASSERT(advises(parse_thousandths(text)));
    RC_ASSERT(advises(control::parse_array(text)));
    RC_ASSERT(advises(
        simulate::read_job_trace({"t", "timestamp,duration,num_gpus,cluster\n" + text}, {}, {})));
  }));
}

}  // namespace
}  // namespace tranche::test
