#include "advisor/peaks.h"

#include <algorithm>
#include <ranges>

namespace tranche::advisor {
namespace {

double gradients_of(const Layer& layer, const Pass& pass) {
  return 4 * (pass.tunes_all ? layer.parameters : layer.edges * static_cast<double>(pass.rank));
}

/// Autocast's copies of the weights that are trained, which the backward pass reads.
double casts_of(const Layer& layer, const TrainingStep& step) {
  if (step.pass.size == 4) return 0;
  return (step.pass.tunes_all ? 2 * layer.cast_parameters : gradients_of(layer, step.pass) / 2) /
         step.gpus;
}

/// A layer's weights are gathered whole while the next layer's arrive, and its gradients are whole
/// until they have been scattered. What lies outside the stacks stays gathered throughout.
double gathered(const Structure& structure, const TrainingStep& step) {
  if (step.gpus == 1) return 0;
  double stacked = 0;
  double outside = 0;
  for (const auto& layer : structure.layers) {
    if (layer.is_stacked) stacked = std::max(stacked, layer.parameters);
    if (!layer.is_stacked) outside += layer.parameters;
  }
  if (!step.pass.tunes_all) return 2 * stacked * step.weight_size + outside * step.pass.size;
  return (2 * stacked + outside) * step.pass.size +
         4 * (stacked + structure.layers.front().parameters);
}

}  // namespace

double training_peak(const Structure& structure, const TrainingStep& step) {
  const auto& pass = step.pass;
  const auto is_recomputed = [&](const Layer& layer) {
    return step.checkpoints && layer.is_stacked;
  };
  const auto saved = [&](const Layer& layer) {
    return step.sequences * layer.kept + casts_of(layer, step);
  };
  const auto held = [&](const Layer& layer) {
    return is_recomputed(layer) ? step.sequences * layer.input : saved(layer);
  };

  // As the forward pass ends. Autocast holds every copy until then, saved or not.
  double level = 0;
  double unsaved_casts = 0;
  double loss = 0;
  for (const auto& layer : structure.layers) {
    level += held(layer) - (step.accumulates ? 0 : gradients_of(layer, pass) / step.gpus);
    if (is_recomputed(layer)) unsaved_casts += casts_of(layer, step);
    if (layer.work > 0) loss = step.sequences * layer.work / 2;
  }
  double peak = level + unsaved_casts + loss;

  for (const auto& layer : std::views::reverse(structure.layers)) {
    peak = std::max(
        peak, level + (is_recomputed(layer) ? saved(layer) : 0) + step.sequences * layer.work);
    level += (step.accumulates ? 0 : gradients_of(layer, pass) / step.gpus) - held(layer) +
             (pass.tunes_all ? 4 * layer.tied_parameters : 0);
  }

  // The embedding's gradient comes last. It takes a further copy to add it to the last batch's, and
  // in 32 bits another to add it to a tied head's.
  const bool is_tied = structure.total(&Layer::tied_parameters) > 0;
  const int copies =
      static_cast<int>(step.accumulates) + static_cast<int>(is_tied && pass.size == 4);
  const auto sum = pass.tunes_all ? copies * gradients_of(structure.layers.front(), pass) : 0;
  peak = std::max(peak, level + sum + 2 * step.sequences * structure.largest(&Layer::input));
  return peak + gathered(structure, step);
}

double prefill_peak(const Structure& structure, double sequences, double number_size) {
  return sequences * (structure.largest(&Layer::work) +
                      structure.total(&Layer::cached_in_prefill) * number_size);
}

}  // namespace tranche::advisor
