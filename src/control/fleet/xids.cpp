#include "control/fleet/xids.h"

#include <algorithm>
#include <array>

namespace tranche::control {
namespace {

using enum XidAction;

struct XidRange {
  int first;
  int last;
  XidAction action;
  const char* words;
};

// After NVIDIA's catalog of October 2025, with these differences. It advises a reset for 109, which
// any program can cause. 43 and 45 follow a program's own fault, and 94 is no fault of the program
// that it ends, which decides what that job's owner is told.
constexpr auto xid_catalog = std::to_array<XidRange>({
    {8, 8, restart_program, "GPU stopped processing"},
    {11, 11, restart_program, "invalid stream of commands"},
    {13, 13, restart_program, "graphics engine exception"},
    {14, 14, ignore, "unused code"},
    {25, 25, restart_program, "invalid stream of commands"},
    {31, 31, restart_program, "memory page fault"},
    {32, 32, restart_program, "invalid stream of commands"},
    {37, 38, ignore, "driver firmware error"},
    {39, 41, restart_program, "copy engine exception"},
    {43, 43, restart_program, "GPU stopped processing"},
    {44, 44, ignore, "fault during a context switch"},
    {45, 45, restart_program, "clean-up after an earlier error"},
    {46, 46, take_card_out, "GPU stopped processing"},
    {48, 48, take_card_out, "double-bit memory error"},
    {54, 54, take_card_out, "no auxiliary power"},
    {60, 60, restart_program, "video processor exception"},
    {62, 62, take_card_out, "micro-controller halt"},
    {63, 63, ignore, "a row of memory is to be remapped"},
    {64, 64, take_card_out, "a row of memory could not be remapped"},
    {66, 67, ignore, "illegal access by the driver"},
    {68, 68, restart_program, "video decoder exception"},
    {69, 69, restart_program, "graphics engine class error"},
    {70, 72, restart_program, "copy engine exception"},
    {74, 74, take_card_out, "NVLink error"},
    {75, 77, restart_program, "copy engine exception"},
    {79, 79, take_card_out, "it fell off the bus"},
    {80, 80, restart_program, "corrupted data sent to the GPU"},
    {82, 82, restart_program, "JPEG decoder exception"},
    {83, 84, restart_program, "video decoder exception"},
    {85, 85, restart_program, "copy engine exception"},
    {86, 86, restart_program, "optical flow exception"},
    {88, 89, restart_program, "video decoder exception"},
    {92, 92, ignore, "many corrected memory errors"},
    {93, 93, ignore, "InfoROM wear limit passed"},
    {94, 94, ignore, "a memory error that ended only the program that met it"},
    {95, 95, take_card_out, "uncontained memory error"},
    {96, 98, restart_program, "video decoder exception"},
    {99, 105, restart_program, "JPEG decoder exception"},
    {106, 107, ignore, "test message"},
    {108, 108, ignore, "unused code"},
    {109, 109, restart_program, "context switch timeout"},
    {110, 110, take_card_out, "security fault"},
    {119, 119, take_card_out, "GSP timeout"},
    {120, 120, take_card_out, "GSP error"},
    {121, 121, ignore, "corrected chip-to-chip error"},
    {123, 123, take_card_out, "SPI PMU write failure"},
    {126, 135, restart_program, "copy engine exception"},
    {136, 136, take_card_out, "link training failed"},
    {137, 137, ignore, "NVLink privilege error"},
    {139, 139, restart_program, "optical flow exception"},
    {140, 140, take_card_out, "unrecovered memory error"},
    {141, 141, ignore, "CUDA fast path error"},
    {143, 143, take_card_out, "initialisation error"},
    {144, 150, take_card_out, "NVLink error"},
    {152, 153, ignore, "deep learning accelerator error"},
    {155, 155, take_card_out, "NVLink error"},
    {156, 156, take_card_out, "a part of the card is to be retired"},
    {157, 157, ignore, "a part of the card could not be retired"},
    {158, 158, take_card_out, "fatal timeout"},
    {160, 161, ignore, "retirement of a memory channel"},
});

}  // namespace

XidMeaning meaning_of_xid(int code) {
  const auto* found = std::ranges::lower_bound(xid_catalog, code, {}, &XidRange::last);
  if (found == xid_catalog.end() || found->first > code) return {take_card_out, "see dmesg"};
  return {found->action, found->words};
}

}  // namespace tranche::control
