#pragma once

// Text for people. Whatever comes from the server passes through `shown`, or a function that calls
// it, so that no user's text can drive another's terminal.

#include <string>
#include <string_view>
#include <vector>

#include "core/json_fwd.h"
#include "core/result.h"

namespace tranche::cli {

void print(std::string_view text);
void print_json(const Json& value);

/// "tranche: " and the message on standard error.
void tell(std::string_view message);

/// Asks on standard error, and reads one line. Only "y" or "yes" is a yes.
bool is_confirmed(std::string_view question);
/// On standard error, or under --json as the value on standard output.
void print_error(const Error& error, bool json);

/// Text as it is, numbers as JSON has them, and "-" for null.
std::string shown(const Json& value);

/// A number of MiB, as a size.
std::string shown_size(const Json& mebibytes);

/// "1h30m", of whole seconds.
std::string shown_seconds(const Json& seconds);

/// "2.5 credits an hour". Empty for a price that is nothing, or is not known.
std::string shown_rate(const Json& credits_per_hour);

/// A message, with its later lines indented by `indent` spaces.
std::string shown_lines(std::string_view message, std::size_t indent = 2);

/// The arguments as a shell would take them.
std::string shown_command(const Json& arguments);

using Row = std::vector<std::string>;

/// Rows in aligned columns.
std::string table(const std::vector<Row>& rows);

}  // namespace tranche::cli
