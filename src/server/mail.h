#pragma once

#include "config/mail_settings.h"
#include "model/projects/notifications.h"

namespace tranche::server {

/// Through the relay, or else the sendmail. It fails as `unavailable` where trying again may help,
/// and gives up when `interrupt` becomes readable.
Result<> mail(const Notification& notification, const MailSettings& settings, int interrupt);

}  // namespace tranche::server
