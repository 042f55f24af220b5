#pragma once

#include <vector>

#include "control/round/snapshot.h"

namespace tranche::local {

/// The cards that take work, are not cut, and have 2.5 GiB that nobody has been given. From the
/// last, since whole cards are handed out from the first.
std::vector<Card> cards_with_room_for_a_probe(const control::Snapshot& snapshot);

}  // namespace tranche::local
