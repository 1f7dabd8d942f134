// The tables of dragon-audit's database, and how an Entry is stored in them.
#pragma once

#include "io/database.h"
#include "tools/audit/entry.h"

namespace dragon::audit {

constexpr i64 kSchemaVersion = 2;

Database::Schema ledger_schema();

// The row must be a whole one of the table `files`, of any version. Throws Error if its checksum is
// wrong.
Entry entry_in(const Database::Rows& row, const Database& database);
void put_entry(Database& database, const Entry& entry);

// Brings a database of version 1 up to date. It commits nothing, so the caller's commit applies
// all of it or none.
void migrate(Database& database);

}  // namespace dragon::audit
