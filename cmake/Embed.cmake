# Gives TARGET the text of FILE as tranche::embedded::NAME, in "embedded/NAME.h".
function(tranche_embed target name file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  file(READ "${file}" text)
  set(folder "${PROJECT_BINARY_DIR}/generated")
  file(CONFIGURE OUTPUT "${folder}/embedded/${name}.h" @ONLY CONTENT [[
#pragma once
#include <string_view>
namespace tranche::embedded {
inline constexpr std::string_view @name@ = R"embedded(@text@)embedded";
}
]])
  target_include_directories(${target} SYSTEM PRIVATE "${folder}")
endfunction()
