// A pooler in transaction mode gives each transaction another connection. So nothing here outlasts
// one: every setting is local to it, and no prepared statement has a name.

#include "store/postgres.h"

#include <array>
#include <map>

#include <libpq-fe.h>

#include "core/text.h"
#include "os/library.h"

namespace tranche::store {
namespace {

constexpr Dialect postgres_dialect{.row_number = "BIGINT",
                                   .in_key_order = "",
                                   .ledger_triggers = R"sql(
      CREATE FUNCTION refuse_to_change_the_ledger() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN RAISE 'the ledger is only added to'; END $$;
      CREATE TRIGGER ledger_is_not_changed BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger
        EXECUTE FUNCTION refuse_to_change_the_ledger();)sql",
                                   .elements = "SELECT json_array_elements_text(?::json)"};

constexpr const char* choose_schema = "SELECT set_config('search_path', 'tranche', true)";

/// A server that freezes in a transaction must not keep its locks from the next leader. The lock's
/// number spells "Trnc".
constexpr const char* begin =
    "BEGIN; SET LOCAL search_path = tranche; SET LOCAL client_min_messages = error;"
    "SET LOCAL idle_in_transaction_session_timeout = '5s';"
    "SELECT pg_advisory_xact_lock(1416785507)";

/// Statements that are sent before their answers are read.
constexpr int longest_pipeline = 512;

// clang-format off
#define TRANCHE_LIBPQ_CALLS(EACH) \
  EACH(PQclear) EACH(PQconnectdbParams) EACH(PQconninfoFree) EACH(PQconninfoParse) \
  EACH(PQconsumeInput) EACH(PQenterPipelineMode) EACH(PQerrorMessage) EACH(PQexec) \
  EACH(PQexitPipelineMode) EACH(PQfinish) EACH(PQgetResult) \
  EACH(PQgetisnull) EACH(PQgetvalue) EACH(PQnfields) EACH(PQntuples) EACH(PQpipelineSync) \
  EACH(PQresultErrorMessage) EACH(PQresultStatus) EACH(PQsendPrepare) EACH(PQsendQueryPrepared) \
  EACH(PQstatus)
// clang-format on

/// It is loaded when it is needed, so that a server on SQLite does without it.
struct Libpq {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `name`.
#define TRANCHE_DECLARE(name) decltype(&::name) name = nullptr;
  TRANCHE_LIBPQ_CALLS(TRANCHE_DECLARE)

  static Result<Libpq> load() {
    const auto library = TRY(os::Library::open("libpq.so.5"));
    Libpq calls;
#define TRANCHE_BIND(name) TRY(library.bind(#name, calls.name));
    TRANCHE_LIBPQ_CALLS(TRANCHE_BIND)
    return calls;
  }
};

using Answer = std::unique_ptr<PGresult, void (*)(PGresult*)>;

Failure failure_in(std::string_view message) {
  auto line = trim(message.substr(0, message.find('\n')));
  if (line.starts_with("ERROR:")) line = trim(line.substr(6));
  return fail(Code::unavailable, "{}", line.empty() ? "the connection was lost" : line);
}

/// `?` and `?2` as `$1` and `$2`.
std::string with_dollars(std::string_view statement) {
  std::string converted;
  for (int count = 0; !statement.empty();) {
    const char next = statement.front();
    statement.remove_prefix(1);
    converted += next == '?' ? '$' : next;
    if (next == '?' && (statement.empty() || std::isdigit(statement.front()) == 0))
      converted += std::to_string(++count);
  }
  return converted;
}

/// Parameters as libpq takes them.
class Texts {
 public:
  explicit Texts(const std::vector<Value>& parameters) {
    numbers_.reserve(parameters.size());
    for (const auto& parameter : parameters) {
      const auto* text = std::get_if<std::string>(&parameter);
      if (const auto* number = std::get_if<std::int64_t>(&parameter))
        text = &numbers_.emplace_back(std::to_string(*number));
      pointers_.push_back(text != nullptr ? text->c_str() : nullptr);
    }
  }

  [[nodiscard]] int count() const { return static_cast<int>(pointers_.size()); }
  [[nodiscard]] const char* const* values() const { return pointers_.data(); }

 private:
  std::vector<std::string> numbers_;
  std::vector<const char*> pointers_;
};

class PostgresRow final : public Columns {
 public:
  PostgresRow(const Libpq& pq, const PGresult* answer, int row)
      : pq_(&pq), answer_(answer), row_(row) {}

  [[nodiscard]] int count() const override { return pq_->PQnfields(answer_); }

  std::optional<std::string> text_or_null() override {
    const int column = next_++;
    if (pq_->PQgetisnull(answer_, row_, column) != 0) return std::nullopt;
    return pq_->PQgetvalue(answer_, row_, column);
  }

  std::optional<std::int64_t> number_or_null() override {
    return parse_integer<std::int64_t>(text());
  }

 private:
  const Libpq* pq_;
  const PGresult* answer_;
  int row_;
  int next_ = 0;
};

class Postgres final : public Database {
 public:
  Postgres(const Libpq& pq, std::string url)
      : pq_(pq), url_(std::move(url)), connection_(nullptr, pq.PQfinish) {}

  [[nodiscard]] const Dialect& dialect() const override { return postgres_dialect; }

  Result<> execute(const std::string& script) override {
    TRY(be_ready());
    prepared_.clear();
    return check(own(pq_.PQexec(connection_.get(), script.c_str())));
  }

  Result<> for_each_row(const std::string& statement, const std::vector<Value>& parameters,
                        const Take& take) override {
    if (!in_transaction_) {
      TRY(be_ready());
      // All that is sent before the answers are asked for is one transaction.
      TRY(send(choose_schema, {}));
    }
    TRY(send(statement, parameters));
    const auto answer = TRY(read_answers());
    for (int number = 0; number < pq_.PQntuples(answer.get()); ++number) {
      PostgresRow row(pq_, answer.get(), number);
      take(row);
    }
    return {};
  }

  Result<> run(const std::string& statement, const std::vector<Value>& parameters) override {
    if (!in_transaction_) return Database::run(statement, parameters);
    if (unanswered_ >= longest_pipeline) TRY(be_ready());
    return send(statement, parameters);
  }

  Result<> transact(const std::function<Result<>()>& work) override {
    auto done = execute(begin);
    in_transaction_ = true;
    done = done.and_then(work).and_then([&] { return execute("COMMIT"); });
    in_transaction_ = false;
    // That rolls back, whatever state the pipeline was left in.
    if (!done) connection_.reset();
    return done;
  }

  Result<std::size_t> format() override {
    const std::string tables = "SELECT count(*) FROM pg_tables WHERE schemaname = 'tranche'";
    if (TRY(query_number(tables)) == 0) {
      // Making a schema takes a right that its owner may lack.
      if (TRY(query_number("SELECT count(*) FROM pg_namespace WHERE nspname = 'tranche'")) == 0)
        TRY(execute("CREATE SCHEMA tranche"));
      TRY(execute("CREATE TABLE format (number BIGINT NOT NULL); INSERT INTO format VALUES (0)"));
    } else if (TRY(query_number(tables + " AND tablename = 'format'")) == 0) {
      return fail(Code::invalid_state, "its schema \"tranche\" has another program's tables");
    }
    return static_cast<std::size_t>(TRY(query_number("SELECT number FROM format")));
  }

  Result<> set_format(std::size_t format) override {
    return run("UPDATE format SET number = ?", {static_cast<std::int64_t>(format)});
  }

  /// Afterwards it is connected, and every statement has been answered.
  Result<> be_ready() {
    if (in_transaction_ && unanswered_ > 0) TRY(read_answers());
    if (in_transaction_) return {};
    // Twice, to read past the farewell of a server that has gone since the last statement.
    const auto is_open = [&] { return pq_.PQconsumeInput(connection_.get()) != 0; };
    if (connection_ && unanswered_ == 0 && is_open() && is_open()) return {};
    return connect();
  }

 private:
  [[nodiscard]] Answer own(PGresult* answer) const { return {answer, pq_.PQclear}; }

  [[nodiscard]] Failure last_error() const {
    return failure_in(pq_.PQerrorMessage(connection_.get()));
  }

  [[nodiscard]] Result<> check(const Answer& answer) const {
    if (!answer) return last_error();
    const auto status = pq_.PQresultStatus(answer.get());
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) return {};
    return failure_in(pq_.PQresultErrorMessage(answer.get()));
  }

  Result<> connect() {
    prepared_.clear();
    unanswered_ = 0;
    // The URL comes last, so that it may override these. Of a list of hosts, only the primary will
    // do.
    const std::array<const char*, 9> keys{
        "connect_timeout",      "tcp_user_timeout", "keepalives_idle",
        "keepalives_interval",  "application_name", "client_encoding",
        "target_session_attrs", "dbname",           nullptr};
    const std::array<const char*, 9> values{"3",    "5000",       "2",          "1",    "tranche",
                                            "UTF8", "read-write", url_.c_str(), nullptr};
    connection_.reset(pq_.PQconnectdbParams(keys.data(), values.data(), 1));
    auto connected = pq_.PQstatus(connection_.get()) == CONNECTION_OK ? Result<>() : last_error();
    if (!connected) connection_.reset();
    return connected;
  }

  /// It waits for no answer. A statement that is repeated is parsed once.
  Result<> send(const std::string& statement, const std::vector<Value>& parameters) {
    auto* connection = connection_.get();
    const bool is_new = std::exchange(prepared_, statement) != statement;
    unanswered_ += is_new ? 2 : 1;
    const Texts texts(parameters);
    if (pq_.PQenterPipelineMode(connection) == 0 ||
        (is_new &&
         pq_.PQsendPrepare(connection, "", with_dollars(statement).c_str(), 0, nullptr) == 0) ||
        pq_.PQsendQueryPrepared(connection, "", texts.count(), texts.values(), nullptr, nullptr,
                                0) == 0)
      return last_error();
    return {};
  }

  /// Returns the last. After a failure some stay unanswered, and the connection is of no more use.
  Result<Answer> read_answers() {
    if (pq_.PQpipelineSync(connection_.get()) == 0) return last_error();
    auto last = own(nullptr);
    for (int left = unanswered_; left > 0; --left) {
      last = own(pq_.PQgetResult(connection_.get()));
      TRY(check(last));
      // A null ends each statement's answers.
      (void)own(pq_.PQgetResult(connection_.get()));
    }
    const auto sync = own(pq_.PQgetResult(connection_.get()));
    if (pq_.PQresultStatus(sync.get()) != PGRES_PIPELINE_SYNC ||
        pq_.PQexitPipelineMode(connection_.get()) == 0) {
      return last_error();
    }
    unanswered_ = 0;
    return last;
  }

  Libpq pq_;
  std::string url_;
  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_;
  /// The one that was last sent.
  std::string prepared_;
  bool in_transaction_ = false;
  int unanswered_ = 0;
};

}  // namespace

Result<std::unique_ptr<Database>> open_postgres(const std::string& url) {
  const auto pq = Libpq::load();
  if (!pq) {
    return fail(Code::invalid_state,
                "PostgreSQL takes libpq 14 or later ({}).\nInstall the package libpq5.",
                pq.error().message);
  }
  // libpq's own complaint would quote it, with its password.
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> parsed(
      pq->PQconninfoParse(url.c_str(), nullptr), pq->PQconninfoFree);
  if (!parsed || url.empty()) {
    return fail(Code::invalid_argument,
                "that is no PostgreSQL URL.\nWrite it like postgresql://USER:PASSWORD@HOST/NAME.");
  }
  auto database = std::make_unique<Postgres>(*pq, url);
  TRY(database->be_ready());
  return database;
}

}  // namespace tranche::store
