# Most of the time of a build goes on reading the same headers, and instantiating the same templates,
# for each file again. So headers are precompiled, and a few files are compiled as one.

# g++ otherwise spends an eighth of its time collecting garbage, to stay under 128 MiB.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=786432>)
# It takes any file of a batch for a header, which should not have classes with private parts.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

set(standard_headers <algorithm> <array> <chrono> <filesystem> <functional> <map> <memory> <mutex>
  <optional> <set> <span> <string> <thread> <unordered_map> <variant> <vector> <fmt/core.h>
  <tl/expected.hpp>)

# Makes the target NAME, whose headers any target with the same options can share.
function(tranche_precompile name)
  file(CONFIGURE OUTPUT "${name}.cpp" CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  target_precompile_headers(${name} PRIVATE ${standard_headers} ${ARGN})
endfunction()

# Compiles TARGET's files in batches, with the precompiled HEADERS. A batch has files of up to
# KIB together, so that an edit to one is soon compiled. Any two files of a target may meet in a batch,
# so what is private to a file still needs a name of its own. scripts/lint checks that.
function(tranche_batch target headers kib)
  target_precompile_headers(${target} REUSE_FROM ${headers})
  # As they were, where a program would have -fPIE.
  target_compile_options(${target} PRIVATE -fPIC)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  set(batch 0)
  set(filled 0)
  foreach(source IN LISTS sources)
    get_source_file_property(alone "${source}" SKIP_UNITY_BUILD_INCLUSION)
    if(alone)
      continue()
    endif()
    cmake_path(ABSOLUTE_PATH source)
    file(SIZE "${source}" size)
    # Coarsely, so that most edits move no file to another batch.
    math(EXPR size "(${size} / 4096) * 4 + 2")
    math(EXPR filled "${filled} + ${size}")
    if(filled GREATER kib)
      math(EXPR batch "${batch} + 1")
      set(filled ${size})
    endif()
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${batch})
  endforeach()
endfunction()

# For files that take as long as a batch by themselves.
function(tranche_compile_alone)
  set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
