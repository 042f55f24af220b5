#pragma once

#include "cli/parser/verbs.h"

namespace tranche::cli {

Verb doctor_verb();
/// `backup` and `restore`.
std::vector<Verb> backup_verbs();
Noun store_noun();

}  // namespace tranche::cli
