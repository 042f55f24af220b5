#pragma once

// What the server puts inside a sandbox for `init`.

#include <array>

namespace tranche::launch {

/// The sandbox's first program: `init`, or the probe.
inline constexpr const char* program_path = "/run/tranche/init";
inline constexpr const char* plan_path = "/run/tranche/plan";
/// Absent for a job that came with none.
inline constexpr const char* context_path = "/run/tranche/context";
inline constexpr const char* log_path = "/run/tranche/log";
/// On a full disk conmon cannot save the exit status. So `init` makes this file one byte
/// longer than that, which takes no room, and longer again by `mark_of_told` if it was told to end.
inline constexpr const char* status_path = "/run/tranche/status";
inline constexpr int mark_of_told = 256;

inline constexpr const char* guard_path = "/run/tranche/libtranche-guard.so";
inline constexpr const char* ssh_host_key_path = "/run/tranche/ssh-host-key";
inline constexpr const char* powerless_root_path = "/run/tranche/libtranche-powerless-root.so";
/// Has an instance's local disks, as 0, 1 and so on.
inline constexpr const char* local_disks_folder = "/run/local-disks";

// A container has the driver, and can run some of the host's programs whatever libc it has.
inline constexpr const char* driver_folder = "/usr/local/nvidia";
inline constexpr const char* host_loader = "/run/tranche/host/loader";
inline constexpr const char* host_libraries = "/run/tranche/host/libraries";
inline constexpr const char* host_programs = "/run/tranche/host/programs";
/// A file with this in it runs the host's program of the file's own name.
inline constexpr const char* hosted_script = "#!/run/tranche/init hosted\n";
/// With this and perhaps some public keys, `init` serves one SSH connection.
inline constexpr const char* sshd_argument = "sshd";

// Commands of `init`'s own, which are run as any other in a job.
/// PATH: writes the size of that file or folder, a NUL, and then it, as file_stream.h has it.
inline constexpr const char* send_argument = "send";
/// PATH NAME: reads one into PATH, or into NAME there if PATH is a folder, and writes where.
inline constexpr const char* receive_argument = "receive";
/// FOLDER: keeps a copy up, as sync.h has it. A relative one is among the user's other copies.
inline constexpr const char* sync_argument = "sync";
/// PORT [MARK]: joins its standard streams to that port of loopback, and first writes the mark.
inline constexpr const char* dial_argument = "dial";

// In a pod. programs/init/pod.h and kept_root.h say what each argument does.
inline constexpr const char* install_argument = "install";
inline constexpr const char* keep_root_argument = "keep-root";
inline constexpr const char* pod_argument = "pod";
inline constexpr const char* connect_argument = "connect";
inline constexpr const char* messages_argument = "messages";
// In a pod that only reads files, which programs/init/reader.h describes.
inline constexpr const char* linger_argument = "linger";
inline constexpr const char* fetch_argument = "fetch";
inline constexpr const char* discard_argument = "discard";
/// It reads a line, and puts that at `early_hosts_path`.
inline constexpr const char* meet_argument = "meet";
/// What `connect`, `messages`, `meet`, `fetch` and `discard` write first.
inline constexpr const char* connected_mark = "+";
/// The launch spec, in base64.
inline constexpr const char* plan_variable = "TRANCHE_PLAN";
inline constexpr const char* secret_path = "/run/tranche/secret/context";
/// A sandbox instance's /etc/passwd.
inline constexpr const char* accounts_path = "/run/tranche/passwd";
/// A container's shared trees are under this, at their own paths.
inline constexpr const char* trees_folder = "/run/tranche/trees";
/// Has the socket of Tranche's pod on the node.
inline constexpr const char* node_folder = "/run/tranche/node";
inline constexpr const char* node_socket_name = "socket";
/// The first init container has each volume of that pod's in this. One that it would not give has
/// only a file of that name, which says why.
inline constexpr const char* given_folder = "/run/tranche/given";
inline constexpr const char* refusal_name = ".tranche-refusal";
/// In a part of a job on several nodes: once all the parts run, it has their addresses by rank,
/// joined by commas.
inline constexpr const char* hosts_path = "/run/tranche/peers/hosts";
/// The same, which may be there sooner.
inline constexpr const char* early_hosts_path = "/run/tranche/hosts";
/// What a job has left, in a pod that reads it.
inline constexpr const char* kept_files_folder = "/run/tranche/kept";
/// An instance's volume, and two folders on it.
inline constexpr const char* disk_folder = "/run/tranche/disk";
inline constexpr const char* kept_workspace = ".tranche/workspace";
inline constexpr const char* kept_root = ".tranche/root";
/// Those that are mounted from `kept_root`.
inline constexpr std::array kept_folders{"usr", "bin", "sbin", "lib",  "lib64", "etc",
                                         "var", "opt", "root", "home", "srv",   "mnt"};
/// Begins a container's termination message if that is `init`'s, and not the end of the log.
inline constexpr const char* own_words_mark = "tranche-init: ";

/// Where each command's stream has its socket. It is the sandbox's own, and anybody there writes
/// it.
inline constexpr const char* sessions_folder = "/run/lock";

/// The PATH of a job that came with none, which is what a program with no PATH searches.
inline constexpr const char* default_search_path = "/usr/local/bin:/usr/bin:/bin";

/// The listening socket of an attached job.
inline constexpr int listener_fd = 3;
/// That of `tranche exec`, which every job has.
inline constexpr int exec_listener_fd = 4;
/// The host's file for a container's `--output`.
inline constexpr int output_fd = 5;

/// What `init` says when it is signalled itself. Unless the server did that, a shutdown did.
inline constexpr const char* told_to_end = "it was ended from outside Tranche, as at a shutdown.";

/// What it says when the command failed just after its caller had hung up.
inline constexpr const char* hung_up =
    "its terminal was closed, or its `tranche run` was killed.\nUse --detach for a job that should "
    "go on without you.";
/// Begins its last line, before the milliseconds of CPU time and the KiB of the largest process.
inline constexpr const char* usage_mark = "usage: ";
/// The exit status that means Tranche, and not the command, failed.
inline constexpr int own_failure_status = 125;
/// In place of the 0 of a command that was told to end: at its time limit, as timeout(1) has it, or
/// for any other reason, as though SIGTERM had ended it.
inline constexpr int time_limit_status = 124;
inline constexpr int cut_short_status = 143;

}  // namespace tranche::launch
