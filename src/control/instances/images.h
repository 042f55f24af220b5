#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "control/round/draft.h"
#include "platform/storage.h"

namespace tranche::control {

/// It keeps its id if it has been pulled before. Returns that.
std::string record_image(Draft& draft, Image image);
/// Of containers' images, the one that was pulled last. Null if there is none.
const Image* find_image(const Caller& caller, const State& state, std::string_view id_or_reference);
/// The caller's own comes before an administrator's of that name. Null if there is none.
const Image* find_vm_image(const Caller& caller, const State& state, std::string_view id_or_name);
bool may_see(const Caller& caller, const State& state, const Image& image);

/// All of a VM's image but what is learnt from its file.
Result<Image> vm_image_for(const Caller& caller, const Draft& draft,
                           const platform::VmImageOrder& order);

/// For administrators, the owner of a VM's image and the only holder of a private one, if nothing
/// uses it.
Result<DeletedImage> delete_image(const Caller& caller, const State& state, const Image& image);

}  // namespace tranche::control
