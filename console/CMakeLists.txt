# Builds the console with npm, and links the result in as tranche::api::console_pack().
find_program(NPM npm REQUIRED)
set(pack "${CMAKE_CURRENT_BINARY_DIR}/console.pack")
set(installed "${CMAKE_CURRENT_SOURCE_DIR}/node_modules/.package-lock.json")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.ts src/*.tsx src/*.css src/*.svg)

add_custom_command(OUTPUT "${installed}" DEPENDS package-lock.json
  COMMAND "${NPM}" ci --ignore-scripts --no-audit --no-fund --loglevel=error
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" COMMENT "Installing the console's packages")
add_custom_command(OUTPUT "${pack}" DEPENDS "${installed}" ${sources} index.html pack.ts vite.config.ts
  COMMAND node_modules/.bin/vite build --logLevel warn --outDir "${CMAKE_CURRENT_BINARY_DIR}"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" COMMENT "Building the console")

# The assembler takes a megabyte in at once, where the compiler would take seconds over it.
file(CONFIGURE OUTPUT console_pack.cpp @ONLY CONTENT [=[
#include "api/router/console_pack.h"
asm(".section .rodata\nconsole_begin: .incbin \"@pack@\"\nconsole_end:\n.previous");
extern "C" [[gnu::visibility("hidden")]] const char console_begin[], console_end[];
std::string_view tranche::api::console_pack() { return {console_begin, console_end}; }
]=])
add_library(console STATIC "${CMAKE_CURRENT_BINARY_DIR}/console_pack.cpp" "${pack}")
set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/console_pack.cpp" PROPERTIES OBJECT_DEPENDS "${pack}")
