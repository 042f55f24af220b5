#pragma once

// What a simulation came to: as tables for a terminal, and as one HTML page that needs no other
// file.

#include <string>
#include <vector>

#include "simulate/pack.h"
#include "simulate/replay_figures.h"

namespace tranche::simulate {

using Rows = std::vector<std::vector<std::string>>;

/// A name and a value in each row.
Rows summary_of(const PackFigures& figures);
Rows summary_of(const ReplayFigures& figures, const JobTrace& trace);
/// A header, a row for the plan, and one for each of its alternatives.
Rows comparison_of(const ReplayFigures& figures);
/// A header, and a row for each project.
Rows projects_of(const ReplayFigures& figures);

/// `subject` says what was simulated.
std::string report_on(const PackFigures& figures, const std::string& subject);
std::string report_on(const ReplayFigures& figures, const JobTrace& trace,
                      const std::string& subject);

}  // namespace tranche::simulate
