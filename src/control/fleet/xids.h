#pragma once

#include <cstdint>

namespace tranche::control {

/// What NVIDIA's catalog of Xid errors says to do at once.
enum class XidAction : std::uint8_t { ignore, restart_program, take_card_out };

struct XidMeaning {
  XidAction action;
  const char* words;
};

/// One that is not known takes the card out: a card that is well only loses the time until its
/// test.
XidMeaning meaning_of_xid(int code);

}  // namespace tranche::control
