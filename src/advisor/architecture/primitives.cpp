#include "advisor/architecture/primitives.h"

#include <algorithm>

namespace tranche::advisor {
namespace {

Result<> add_matrix(Structure& structure, std::string_view kind, std::span<const Value> arguments,
                    const Place& place) {
  Matrix matrix{.name = place.module,
                .inputs = TRY(arguments[0].number(1)),
                .outputs = TRY(arguments[1].number(1)),
                .is_of_text = place.is_of_text};
  auto& layer = structure.layers.back();
  if (kind == "table") {
    matrix.role = Matrix::table;
    std::swap(matrix.inputs, matrix.outputs);
  } else if (kind == "output") {
    matrix.role = Matrix::output;
    layer.cast_parameters += matrix.parameters();
    if (TRY(arguments[3].truth())) {
      layer.tied_parameters += matrix.parameters();
      return {};
    }
    if (!TRY(arguments[2].truth())) structure.uncounted += matrix.parameters();
  } else {
    matrix.copies = TRY(arguments[2].number(1));
    if (place.module.find('*') != std::string::npos) matrix.role = Matrix::expert;
    if (matrix.role == Matrix::linear && place.is_of_text)
      layer.cast_parameters += matrix.parameters();
    layer.edges += (matrix.inputs + matrix.outputs) * matrix.copies;
  }
  layer.parameters += matrix.parameters();
  structure.matrices.push_back(std::move(matrix));
  return {};
}

Result<> add_cache(Layer& layer, std::span<const Value> arguments, const Place& place) {
  const auto width = TRY(arguments[0].number(1));
  const auto count = TRY(arguments[1].number());
  const auto window = arguments[2].is_none() ? count : TRY(arguments[2].number(1));
  layer.cached += width * std::min(count, window);
  layer.cached_in_prefill += width * std::clamp(count - window, 0.0, place.at_once);
  return {};
}

}  // namespace

Result<> add_primitive(Structure& structure, std::string_view name,
                       std::span<const Value> arguments, const Place& place) {
  auto& layer = structure.layers.back();
  const auto& first = arguments.front();
  if (name == "matrix" || name == "table" || name == "output")
    return add_matrix(structure, name, arguments, place);
  if (name == "caches") return add_cache(layer, arguments, place);
  if (name == "note") {
    structure.notes.insert(get<std::string>(first.data));
    return {};
  }
  if (name == "longest" && first.is_none()) return {};
  const auto count = TRY(first.number());
  if (name == "weight") layer.parameters += count;
  if (name == "keeps") layer.kept += count * place.tokens;
  if (name == "works") layer.work = std::max(layer.work, count * place.at_once);
  if (name == "state") layer.state += count;
  if (name == "longest" && count > 0 && place.is_of_text && !structure.longest_context)
    structure.longest_context = static_cast<std::int64_t>(std::min(count, 1e9));
  return {};
}

double Structure::total(double Layer::* figure) const {
  double sum = 0;
  for (const auto& layer : layers) sum += layer.*figure;
  return sum;
}

double Structure::largest(double Layer::* figure) const {
  return std::ranges::max(layers, {}, figure).*figure;
}

}  // namespace tranche::advisor
