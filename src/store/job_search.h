#pragma once

#include "store/database.h"
#include "store/store.h"

namespace tranche::store {

/// It selects ids and documents, from the newest.
struct Search {
  std::string statement;
  std::vector<Value> parameters;
};

/// The answer is the newest of all that they find. Each follows one index, so that its cost does
/// not grow with the jobs that it leaves out.
std::vector<Search> searches_for(const JobQuery& query, const Dialect& dialect);

}  // namespace tranche::store
