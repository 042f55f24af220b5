#include "config/config.h"

#include <algorithm>
#include <set>
#include <utility>

#include "config/time_zone.h"
#include "control/jobs/destinations.h"
#include "core/json.h"
#include "core/text.h"
#include "core/toml_table.h"
#include "device/pci.h"
#include "scheduler/capacity/node_index.h"

namespace tranche {
namespace {

constexpr const char* system_file = "/etc/tranche/tranche.toml";

os::Path absolute_in(TomlTable& table, std::string_view key, const std::string& text) {
  if (!text.starts_with('/')) {
    table.reject(key, "this is a relative path.\nWrite it in full, starting with a slash.");
  }
  return os::Path(text).lexically_normal();
}

std::optional<os::Path> path_in(TomlTable& table, std::string_view key) {
  const auto text = table.text(key);
  return text ? std::optional(absolute_in(table, key, *text)) : std::nullopt;
}

std::optional<std::vector<os::Path>> paths_in(TomlTable& table, std::string_view key) {
  const auto texts = table.texts(key);
  if (!texts) return std::nullopt;
  std::vector<os::Path> paths;
  for (const auto& text : *texts) paths.push_back(absolute_in(table, key, text));
  return paths;
}

void read_tls(TomlTable table, Config& config) {
  const auto certificate = path_in(table, "certificate");
  const auto key = path_in(table, "key");
  if (certificate && key) {
    config.tls = {*certificate, *key};
  } else if (certificate || key) {
    table.reject(key ? "certificate" : "key",
                 "this is missing.\nTLS needs a certificate and a key.");
  }
}

void read_console(TomlTable table, api::ConsoleSettings& console) {
  if (const auto text = table.text("url")) {
    const auto address = http::Address::parse(lowercase(*text));
    if (address && (address->tls || address->is_loopback())) console.url = *address;
    if (!console.url)
      table.reject(
          "url",
          "this is no https URL without a path.\nWrite it like \"https://gpu.example.org:7447\".");
  }
  if (const auto text = table.text("ports_domain")) {
    console.ports_domain = lowercase(text->starts_with("*.") ? text->substr(2) : *text);
    if (text->empty() || console.ports_domain->find_first_not_of(
                             "abcdefghijklmnopqrstuvwxyz0123456789-.") != std::string::npos)
      table.reject("ports_domain", "this is no domain.\nWrite it like \"ports.example.org\".");
  }
  table.read("session_time", console.session_time);
  if (console.session_time == Duration{})
    table.reject("session_time", "this cannot be zero.\nWrite it like \"12h\".");
  std::string hub = "https://huggingface.co";
  table.read("hub", hub);
  if (const auto url = http::Url::parse(hub)) {
    console.hub = *url;
  } else if (lowercase(hub) != "none") {
    table.reject("hub", "this is no URL.\nWrite it like \"https://huggingface.co\", or \"none\".");
  }
}

void read_provider(TomlTable table, Config& config) {
  oidc::Settings it;
  for (const auto& [key, text] :
       {std::pair("issuer", &it.issuer), std::pair("client_id", &it.client_id),
        std::pair("name", &it.name), std::pair("user_claim", &it.user_claim),
        std::pair("groups_claim", &it.groups_claim)}) {
    table.read(key, *text);
  }
  table.read("scopes", it.scopes);
  if (std::ranges::count(it.scopes, "openid") == 0) it.scopes.emplace_back("openid");
  table.read("trust_email", it.trusts_email);
  table.read("administrators", it.administrators);
  for (auto& each : it.administrators) {
    if (each.starts_with("user:") && it.user_claim == "email") each = lowercase(each);
  }
  if (const auto domain = table.text("local_domain")) it.local_domain = lowercase(*domain);
  if (const auto file = path_in(table, "client_secret_file")) {
    config.files.push_back(*file);
    const auto secret = os::read_named_file(*file);
    if (secret) it.client_secret = trim(*secret);
    if (!secret) table.reject("client_secret_file", secret.error().message);
  }
  if (it.issuer.empty() && it.client_id.empty()) return;
  if (const auto url = http::Url::parse(it.issuer);
      !url || (!url->address.tls && !url->address.is_loopback()))
    table.reject("issuer", "this is no https URL.\nCopy it from the provider, letter for letter.");
  if (it.client_id.empty())
    table.reject("client_id",
                 "this is missing.\nRegister Tranche with the provider, and copy its id.");
  config.console.provider = std::move(it);
}

void read_node(TomlTable table, Config& config) {
  config.name = table.text("name");
  config.zone = table.text("zone");
  config.generation = table.text("generation");
  if (const auto count = table.integer("cpus", 1, 4096)) config.cpus = cpus(*count);
  config.memory = table.size("memory");
  if (config.memory && *config.memory < gib(1)) {
    table.reject("memory", "this is too little.\nWrite 1GiB or more.");
  }
}

void read_gpus(TomlTable table, Config& config) {
  table.read("close_device_nodes", config.close_device_nodes);
  auto& settings = config.settings;
  table.read("outside_tolerance", settings.outside_tolerance);
  table.read("retest_after", settings.retest_after);
  table.read("share_time", settings.share_time);
  table.read("pause_partitions", settings.pause_partitions);
  table.read("move_paused", settings.move_paused);
  table.read("pause_timeout", config.pause_timeout);
  if (config.pause_timeout == Duration{})
    table.reject("pause_timeout", "this cannot be zero.\nWrite it like \"30s\".");
  config.nvml_library = path_in(table, "nvml_library");
}

void read_scheduler(TomlTable table, Policy& policy) {
  table.read("min_run_time", policy.min_run_time);
  table.read("longest_loss", policy.longest_loss);
  table.read("pause", policy.pause);
  table.read("half_life", policy.half_life);
  table.read("longest_eviction_grace", policy.longest_eviction_grace);
  if (policy.half_life == Duration{})
    table.reject("half_life", "this cannot be zero.\nWrite it like \"7d\".");
}

void read_billing(TomlTable table, Config& config) {
  const auto zone = table.text("time_zone");
  if (const auto calendar = zone ? calendar_of(*zone) : std::nullopt) {
    config.settings.calendar = *calendar;
  } else if (zone) {
    table.reject("time_zone",
                 "this machine knows no such zone.\nWrite it like \"Europe/Paris\", as in "
                 "/usr/share/zoneinfo, which the package tzdata fills.");
  }
  if (const auto text = table.text("webhook")) {
    const auto url = http::Url::parse(*text);
    if (url) config.webhook = *url;
    if (!url) table.reject("webhook", "this is no URL.\nWrite it like \"https://HOST/PATH\".");
  }
  std::vector<std::string> texts;
  for (const auto ahead : std::exchange(config.settings.warn_at, {}))
    texts.push_back(to_text(ahead));
  table.read("warn_at", texts);
  for (const auto& text : texts) {
    const auto ahead = parse_duration(text);
    ahead ? config.settings.warn_at.push_back(*ahead)
          : table.reject("warn_at", ahead.error().message);
  }
}

void read_relay(TomlTable& table, Config& config) {
  const auto url = table.text("smtp");
  http::SmtpRelay relay{url.value_or(""), table.text("smtp_user").value_or("")};
  if (const auto file = path_in(table, "smtp_password_file")) {
    config.files.push_back(*file);
    const auto secret = os::read_named_file(*file);
    if (secret) relay.password = trim(*secret);
    if (!secret) table.reject("smtp_password_file", secret.error().message);
  }
  if (!url) return;
  if (relay.url.find("://") == std::string::npos) relay.url.insert(0, "smtp://");
  if (!relay.url.starts_with("smtp://") && !relay.url.starts_with("smtps://"))
    table.reject("smtp", "this is no relay.\nWrite it like \"smtp://mail.example.org:587\".");
  config.mail.relay = std::move(relay);
}

void read_notifications(TomlTable table, Config& config) {
  auto& mail = config.mail;
  auto& allowed = config.settings.destinations;
  const std::string usual = "/usr/sbin/sendmail";
  auto sendmail = usual;
  table.read("sendmail", sendmail);
  if (sendmail != "none" && os::is_present(absolute_in(table, "sendmail", sendmail))) {
    mail.sendmail = sendmail;
  } else if (sendmail != "none" && sendmail != usual) {
    table.reject("sendmail", "there is no such program.\nCorrect the path, or write \"none\".");
  }
  read_relay(table, config);
  mail.from = table.text("from").value_or("");
  if (!mail.from.empty() && !control::is_mail_address(mail.from))
    table.reject("from", "this is no plain address.\nWrite it like \"tranche@example.org\".");
  allowed.has_mail = mail.relay || mail.sendmail;
  allowed.has_local_mail = allowed.has_mail && !mail.relay;
  allowed.mail_domain = table.text("mail_domain").value_or("");
  if (!allowed.mail_domain.empty() && !control::is_mail_address("a@" + allowed.mail_domain))
    table.reject("mail_domain", "this is no domain.\nWrite it like \"example.org\".");
  table.read("webhooks", allowed.webhooks);
  for (const auto& each : allowed.webhooks) {
    if (!is_webhook(each) || !http::Url::parse(each))
      table.reject("webhooks", "one of these is no URL.\nWrite each like \"https://HOST/PATH/\".");
  }
}

CardRule read_card_rule(TomlTable& row) {
  const auto mig = row.text("mig");
  if (!mig)
    row.reject("mig",
               "this is missing.\nWrite \"auto\", \"off\", or a profile such as \"1g.10gb\".");
  return {row.integer("index", 0, most_cards_in_a_node - 1), row.text("uuid"), row.text("model"),
          MigSetting::named(mig.value_or("as-is"))};
}

void read_sandbox(TomlTable table, Config& config) {
  config.oci_runtime = table.text("runtime");
  table.read("conmon", config.conmon);
  config.trees = paths_in(table, "trees");
  config.devices = paths_in(table, "devices").value_or(config.devices);
  table.read("log_size", config.log_size);
  table.read("log_time", config.logs.time);
  table.read("all_logs_size", config.logs.size);
  for (const auto& tree : config.trees.value_or(std::vector<os::Path>{})) {
    if (!tree.has_relative_path()) {
      table.reject("trees", "a sandbox has a root of its own.\nList the folders beneath it.");
    } else if (!os::is_present(tree)) {
      table.reject("trees", fmt::format("there is no {}.\nMake it, or take it off the list.",
                                        tree.native()));
    }
  }
  for (const auto& device : config.devices) {
    std::error_code missing;
    if (!device.native().starts_with("/dev/") || !is_character_file(device, missing)) {
      table.reject("devices", fmt::format("{} is no character device under /dev.\nName each "
                                          "device, such as /dev/infiniband/uverbs0.",
                                          device.native()));
    }
  }
}

void read_instances(TomlTable table, Config& config) {
  config.sizes = path_in(table, "sizes");
  config.local_disks = paths_in(table, "local_disks").value_or(config.local_disks);
  config.first_container_id = table.integer("first_container_id", 100'000, 2'000'000'000);
  std::set<os::Path> seen;
  for (auto& disk : config.local_disks) {
    std::error_code missing;
    if (!is_block_file(disk, missing) && !is_regular_file(disk, missing)) {
      table.reject(
          "local_disks",
          fmt::format(
              "{} is no block device or file.\nName each disk, such as /dev/disk/by-id/nvme-NAME.",
              disk.native()));
    } else if (!seen.insert(canonical(disk, missing)).second) {
      table.reject("local_disks", fmt::format("{} is listed twice.\nName it once.", disk.native()));
    }
  }
}

void read_vms(TomlTable table, Config& config) {
  auto& it = config.hypervisor;
  table.read("kvm", config.may_use_kvm);
  table.read("shutdown_time", it.shutdown_time);
  std::vector<std::string> functions;
  table.read("network_functions", functions);
  for (const auto& each : functions) {
    if (auto address = device::pci_address(each)) {
      it.network_functions.push_back(std::move(*address));
    } else {
      table.reject("network_functions",
                   fmt::format("\"{}\" is no PCI address.\nWrite it like \"0000:3b:02.0\".",
                               printable(each)));
    }
  }
}

void read_kubernetes(TomlTable table, Config& config) {
  auto& it = config.kubernetes;
  it.access.server = table.text("api_server");
  for (const auto& [key, text] :
       {std::pair("ca_file", &it.access.authority_file),
        std::pair("token_file", &it.access.token_file), std::pair("namespace", &it.own_space),
        std::pair("jobs_namespace", &it.jobs_space), std::pair("job_image", &it.job_image),
        std::pair("init_image", &it.init_image), std::pair("service_type", &it.service_type),
        std::pair("rdma_resource", &it.rdma_resource)}) {
    table.read(key, *text);
  }
  for (const auto& [key, texts] :
       {std::pair("provision", &it.provision), std::pair("release", &it.release),
        std::pair("trees", &it.trees), std::pair("tolerations", &it.tolerations),
        std::pair("fabric_labels", &it.fabric_labels)}) {
    table.read(key, *texts);
  }
  for (auto& tree : it.trees) tree = (absolute_in(table, "trees", tree) / "").parent_path();
  it.webhook = table.text("webhook");
  table.read("watch_only", config.settings.only_watches);
  table.read("automatic_pools", it.automatic_pools);
  table.read("idle_time", it.idle_time);
  it.storage_class = table.text("storage_class");
  table.read("log_time", it.log_time);
  table.read("rdma_count", it.rdma_count, 1, 1000);
  table.read("dra", it.has_dra);
}

void read_all(TomlTable& table, Config& config) {
  config.state_dir = path_in(table, "state_dir");
  table.read("listen", config.listen);
  read_tls(table.table("tls"), config);
  read_console(table.table("console"), config.console);
  read_provider(table.table("oidc"), config);
  if (const auto& provider = config.console.provider)
    config.settings.administrators = provider->administrators;
  table.read("requests_per_second", config.requests_per_second, 1, 1'000'000);
  read_node(table.table("node"), config);
  read_gpus(table.table("gpus"), config);
  for (auto& row : table.tables("cards")) config.cards.push_back(read_card_rule(row));
  read_scheduler(table.table("scheduler"), config.settings.policy);
  read_billing(table.table("billing"), config);
  read_notifications(table.table("notifications"), config);
  read_sandbox(table.table("sandbox"), config);
  read_instances(table.table("instances"), config);
  read_vms(table.table("vms"), config);
  read_kubernetes(table.table("kubernetes"), config);
}

}  // namespace

Result<Config> Config::load(const os::Path& file, bool demo) {
  Config config;
  const os::Path path = file.empty() ? system_file : file;
  std::string text;
  if (!file.empty() || (!demo && geteuid() == 0 && os::is_present(system_file))) {
    text = TRY(os::read_named_file(path));
    config.files = {absolute(path)};
  }
  auto table = TRY(TomlTable::parse(text, path));
  read_all(table, config);
  TRY(table.finish());
  if (config.sizes) config.files.push_back(*config.sizes);
  if (config.tls)
    config.files.insert(config.files.end(), {config.tls->certificate, config.tls->key});
  return config;
}

Json Config::describe() {
  Config config;
  // A row's keys are asked for only where there is a row.
  auto table = TomlTable::parse("[[cards]]", "").value();
  read_all(table, config);
  auto keys = Json::object();
  for (const auto& [name, type, default_value] : table.keys())
    keys[name] = {{"type", type}, {"default", default_value ? Json(*default_value) : Json()}};
  return keys;
}

Result<SizeCatalog> Config::load_sizes(const Catalog& catalog) const {
  if (!sizes) return SizeCatalog::load(catalog);
  return SizeCatalog::load(catalog, TRY(os::read_named_file(*sizes)), *sizes);
}

}  // namespace tranche
