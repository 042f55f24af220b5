#include <algorithm>
#include <cmath>

#include "advisor/weights/quantisation.h"

namespace tranche::advisor {
namespace {

/// Where experts differ, each is matched against each rule.
constexpr double most_matches = 400'000;

bool reaches(Rule::Reach reach, const Matrix& matrix) {
  if (reach == Rule::named || matrix.role == Matrix::table) return false;
  if (reach == Rule::experts) return matrix.role == Matrix::expert;
  if (reach == Rule::linear_layers) return matrix.role == Matrix::linear;
  if (matrix.role == Matrix::output) return reach == Rule::layers_and_output;
  return matrix.is_of_text || reach != Rule::text_layers;
}

/// `copy` is the number of an expert.
double bytes_of_one(const Matrix& matrix, int copy, const Quantisation& quantisation) {
  if (quantisation.is_of_text && !matrix.is_of_text) return Scheme{}.bytes_of(matrix);
  auto name = matrix.name;
  if (const auto at = name.find('*'); at != std::string::npos)
    name.replace(at, 1, std::to_string(copy));
  const auto spellings = spellings_of(name, matrix.is_of_text);
  const auto rule = std::ranges::find_if(quantisation.rules, [&](const Rule& each) {
    const bool is_taken = reaches(each.reach, matrix) ||
                          (matrix.role != Matrix::table && each.targets.match(spellings));
    return is_taken && !(each.skipped && each.skipped->match(spellings));
  });
  return (rule == quantisation.rules.end() ? Scheme{} : rule->scheme).bytes_of(matrix);
}

}  // namespace

double Scheme::bytes_of(const Matrix& matrix) const {
  const auto groups = [](double length, int group) {
    return group == 0 ? 1 : std::ceil(length / group);
  };
  return matrix.inputs * matrix.outputs * bits / 8 + matrix.inputs * input_bytes +
         groups(matrix.inputs, group_inputs) * groups(matrix.outputs, group_outputs) * group_bytes;
}

Result<double> stored_bytes(const Structure& structure, const Quantisation& quantisation) {
  const bool experts_differ = std::ranges::any_of(quantisation.rules, [](const Rule& rule) {
    return rule.targets.tells_experts_apart() ||
           (rule.skipped && rule.skipped->tells_experts_apart());
  });
  double copies = 0;
  for (const auto& matrix : structure.matrices) copies += matrix.copies;
  if (experts_differ && copies * static_cast<double>(quantisation.rules.size()) > most_matches)
    return fail(Code::too_large, "it has more experts than any model.\nCheck its sizes.");

  double bytes = 2 * structure.total(&Layer::parameters);
  for (const auto& matrix : structure.matrices) {
    const auto kinds = experts_differ ? static_cast<int>(matrix.copies) : 1;
    bytes -= 2 * matrix.parameters();
    for (int copy = 0; copy < kinds; ++copy)
      bytes += bytes_of_one(matrix, copy, quantisation) * matrix.copies / kinds;
  }
  return bytes;
}

}  // namespace tranche::advisor
