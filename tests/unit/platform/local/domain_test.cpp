#include "platform/local/vm/domain.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "catalog/sizes.h"
#include "core/json.h"
#include "core/text.h"
#include "os/process.h"
#include "tests/unit/guests.h"
#include "tests/unit/scratch.h"

namespace tranche::test {
namespace {

/// A domain's XML, as libvirt's schema and libxml2 see it.
class Domain {
 public:
  explicit Domain(const std::string& xml) { EXPECT_TRUE(os::write_file(file_, xml)); }

  /// Empty if it is valid.
  [[nodiscard]] std::string complaint() const {
    const auto done = os::run({"/usr/bin/virt-xml-validate", file_, "domain"}).value();
    return done.status == 0 ? "" : done.output;
  }
  [[nodiscard]] std::string at(const std::string& path) const {
    const auto done = os::run({"/usr/bin/xmllint", "--xpath", "string(" + path + ")", file_});
    return std::string(trim(done.value().output));
  }
  [[nodiscard]] std::int64_t number(const std::string& path) const {
    return parse_integer<std::int64_t>(at(path)).value_or(-1);
  }

 private:
  Scratch scratch_;
  os::Path file_ = scratch_.path / "domain.xml";
};

/// One that has all that any flavor needs.
Lab lab_for(const Size& size) {
  Lab lab(8);
  lab.node.cpus = cpus(128);
  lab.node.memory = gib(1024);
  lab.node.hypervisor = {.has_kvm = true, .network_functions = {"0000:af:02.1"}};
  for (auto& card : lab.node.cards) {
    card.model = size.gpu.model;
    card.numa_node = 1;
    card.links.assign(8, Link::nvlink);
    card.passthrough.vgpus = {{"M60-1Q", gib(1), 8}};
  }
  for (int disk = 0; disk < 4; ++disk)
    lab.node.local_disks.push_back({fmt::format("/dev/nvme{}n1", disk), gib(800)});
  return lab;
}

local::Fittings fittings_for(const Job& run) {
  const auto& container = run.spec.container.value();
  local::Fittings fittings{.local_disks = std::vector(container.local_disks.size(), true),
                           .numa_nodes = {{0, "0-63"}, {1, "64-127"}}};
  for (const auto& slice : run.granted()->slices) {
    if (slice.vgpu) fittings.loan.vgpus[local::uuid_from(slice.card)] = {};
    if (!slice.vgpu) fittings.loan.functions[fmt::format("0000:3{}:00.0", slice.card.back())] = "";
  }
  if (!container.network_function.empty()) fittings.loan.functions[container.network_function] = "";
  return fittings;
}

void expect_is_built(const ListedSize& listed) {
  const auto& [size, facts] = listed;
  SCOPED_TRACE(size.name);
  auto lab = lab_for(size);
  const auto& system = size.guest.operating_systems.at(0);
  const auto run = start(lab, vm_of(size, system));
  ASSERT_TRUE(run) << run.error().message;
  const Domain domain(local::domain_xml(*run, lab.node, fittings_for(*run)));
  const int vgpus = facts.family == "G1" ? 1 : 0;
  const int network_functions = facts.family == "G2" ? 1 : 0;
  const std::map<std::string, std::int64_t> expected{
      {"/domain[@type='kvm']/vcpu[@cpuset='64-127']", size.vcpus},
      {"/domain/numatune/memory/@nodeset", 1},
      {"/domain/memory[@unit='MiB']", in_mib(size.memory)},
      {"count(//hostdev[@type='mdev'])", vgpus},
      {"count(//hostdev[@type='pci'])", size.gpus - vgpus + network_functions},
      {"count(//address[@bus='0xaf'][@slot='0x02'][@function='0x1'])", network_functions},
      {"count(//disk[@type='block'])", size.local_disks},
      {"count(/domain/os[@firmware='efi'])", system.starts_with("Windows") ? 1 : 0},
      {"//interface/driver/@queues", size.network.queues.value_or(1)},
      {"//metadata//@megabits", size.network.megabits},
      {"//metadata//@packets", size.network.packets}};
  EXPECT_EQ(domain.complaint(), "");
  for (const auto& [path, number] : expected) EXPECT_EQ(domain.number(path), number) << path;
}

TEST(Domain, OfEachFlavorIsValidAndHasItsDevicesAndLimits) {
  const auto catalog = Catalog::built_in().value();
  auto flavors = SizeCatalog::load(catalog).value().all(std::vector{node_of(1)});
  std::erase_if(flavors, [](const ListedSize& it) { return it.size.style != SizeStyle::ecs; });
  EXPECT_EQ(flavors.size(), 15U);
  for (const auto& flavor : flavors) expect_is_built(flavor);
}

TEST(Domain, UsersTextStaysText) {
  const std::string text = R"(a"b'</title><disk type="block"/>&amp; ]]> #: {é)";
  Lab lab(1);
  auto run = start(lab, vm_of({"size", SizeStyle::own, 1, gib(1)}, text)).value();
  auto& container = run.spec.container.value();
  run.spec.user = run.spec.project = container.hostname = container.image.value().reference = text;
  container.ssh_keys = "ssh-ed25519 AAAA " + text;
  const Domain domain(local::domain_xml(run, lab.node, {}));
  EXPECT_EQ(domain.complaint(), "");
  for (const auto* path : {"//title", "//*[@project]", "//@project", "//*[@os]", "//@os"})
    EXPECT_EQ(domain.at(path), text) << path;
  EXPECT_EQ(domain.number("count(//disk)"), 2);

  // As cloud-init reads it.
  const auto read =
      os::run({"/usr/bin/python3", "-c",
               "import json, sys, yaml; print(json.dumps(yaml.safe_load(sys.argv[1])))",
               local::seed_files(container).at("meta-data")});
  EXPECT_EQ(parse_json(read.value().output),
            (Json{{"instance-id", container.instance},
                  {"local-hostname", text},
                  {"public-keys", Json::array({container.ssh_keys})}}));
}

}  // namespace
}  // namespace tranche::test
