PRAGMA application_id = 1416785507;
PRAGMA user_version = 6;
BEGIN TRANSACTION;
CREATE TABLE access_keys (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "access_keys" VALUES('264FC1EF84EABE966151','{"administrator":false,"created_at":1798553150498,"id":"264FC1EF84EABE966151","project":"vision","secret":"903298B369E1A0E2641987CA3F0CF84960574FB1","uid":61001,"user":"61001"}');
CREATE TABLE audit (
        number INTEGER PRIMARY KEY, owner TEXT NOT NULL, document TEXT NOT NULL
      );
INSERT INTO "audit" VALUES(1,'root','{"action":"createDepartment","at":1798553150413,"changed":["lab"],"details":"{\"name\":\"lab\",\"quota\":\"2\"}","target":"","user":"root"}');
INSERT INTO "audit" VALUES(2,'root','{"action":"createProject","at":1798553150426,"changed":["vision"],"details":"{\"department\":\"lab\",\"gpu_hours\":\"100/week\",\"limit\":\"2\",\"max_time\":\"1d\",\"name\":\"vision\",\"quota\":\"1\"}","target":"","user":"root"}');
INSERT INTO "audit" VALUES(3,'root','{"action":"addMember","at":1798553150438,"changed":["vision"],"details":"","target":"vision 61001 limit=0.5","user":"root"}');
INSERT INTO "audit" VALUES(4,'root','{"action":"addMember","at":1798553150450,"changed":["vision"],"details":"","target":"vision @61050","user":"root"}');
INSERT INTO "audit" VALUES(5,'root','{"action":"setPrice","at":1798553150461,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"3600\"}","target":"a100-40gb","user":"root"}');
INSERT INTO "audit" VALUES(6,'root','{"action":"grantCredits","at":1798553150474,"changed":["vision"],"details":"{\"amount\":\"500\",\"note\":\"start\"}","target":"vision","user":"root"}');
INSERT INTO "audit" VALUES(7,'root','{"action":"createToken","at":1798553150486,"changed":["token-2dec2fb19b1b"],"details":"{\"administrator\":false,\"user\":\"61001\"}","target":"","user":"root"}');
INSERT INTO "audit" VALUES(8,'root','{"action":"createAccessKey","at":1798553150498,"changed":["264FC1EF84EABE966151"],"details":"{\"user\":\"61001\"}","target":"","user":"root"}');
INSERT INTO "audit" VALUES(9,'root','{"action":"createJob","at":1798553150510,"changed":["job-1"],"details":"{\"attached\":true,\"directory\":\"/\",\"gpu_memory\":\"4GiB\",\"name\":\"first\",\"no_wait\":false,\"project\":\"vision\"}","target":"","user":"root"}');
INSERT INTO "audit" VALUES(10,'root','{"action":"createJob","at":1798553150594,"changed":["job-2","job-3"],"details":"{\"array\":\"0-1\",\"attached\":false,\"directory\":\"/\",\"gpus\":0,\"no_wait\":false}","target":"","user":"root"}');
INSERT INTO "audit" VALUES(11,'root','{"action":"createInstance","at":1798553150702,"changed":["i-60569e9f"],"details":"{\"dedicated\":false,\"home\":\"/\",\"name\":\"dev\",\"stopped\":true}","target":"","user":"root"}');
INSERT INTO "audit" VALUES(12,'root','{"action":"setPrice","at":1798553150714,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"0\"}","target":"a100-40gb","user":"root"}');
INSERT INTO "audit" VALUES(13,'root','{"action":"allocateGpu","at":1798553150727,"changed":["fgpu-fe8e1850"],"details":"{\"delete_with_instance\":false,\"gpu_memory\":\"8GiB\",\"model\":\"a100-40gb\",\"project\":\"vision\"}","target":"","user":"root"}');
INSERT INTO "audit" VALUES(14,'root','{"action":"drainNode","at":1798553150738,"changed":["GPU-e398477f-afe4-fe5c-5142-b124f015a2af"],"details":"","target":"demo card=1 reason=fan","user":"root"}');
CREATE TABLE departments (name TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "departments" VALUES('lab','{"created_at":1798553150413,"limit":null,"name":"lab","quota":2000,"weight":1000}');
CREATE TABLE gpus (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "gpus" VALUES('fgpu-fe8e1850','{"bytes":8589934592,"card":"","created_at":1798553150727,"delete_with_instance":false,"generation":"v5","id":"fgpu-fe8e1850","identity":{"gid":0,"groups":[],"uid":0},"instance":"","kind":"share","limits":{"generations":["v5","v6"],"most_bytes":268435456000,"most_vcpus":35},"milligpus":200,"model":"nvidia-a100-40gb","ordered_as":"","profile":null,"project":"vision","state":"allocated","tags":{},"user":"root","zone":"local"}');
CREATE TABLE history (
        step BIGINT NOT NULL, at BIGINT NOT NULL, subject TEXT NOT NULL,
        readings BIGINT NOT NULL, allocated BIGINT NOT NULL, memory BIGINT NOT NULL,
        timed_readings BIGINT NOT NULL, busy BIGINT NOT NULL,
        PRIMARY KEY (step, at, subject)
      ) WITHOUT ROWID;
CREATE TABLE images (id TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE instances (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "instances" VALUES('i-60569e9f','{"changed_at":1798553150702,"chore":null,"command":[],"created_at":1798553150702,"dedicated":false,"enclosure":{"disk_bytes":0,"first_id":1879048192,"hostname":"dev","image":null,"instance":"i-60569e9f","limits":{"megabits":0,"packets":0,"queues":null},"local_disks":[],"network_function":"","ports":[],"ssh_keys":"","stands_in":false,"user_data":"","volumes":[]},"home":"/","id":"i-60569e9f","identity":{"gid":0,"groups":[],"uid":0},"last_run":null,"name":"dev","next_size":null,"project":"default","protected":false,"run":null,"sequel":"stop","size":{"bytes":4294967296,"generation":"v5","gpu":{"bytes":null,"limits":{"generations":[],"most_bytes":null,"most_vcpus":null},"mig":null,"model":"","vgpu":null},"gpus":0,"guest":{"advised_disk_bytes":null,"always_tells_of_driver":false,"driver":null,"driver_notes":[],"has_sriov":false,"least_disk_bytes":null,"operating_systems":[]},"local_disk_bytes":0,"local_disks":0,"name":"cpu","needs_nvlink":false,"network":{"megabits":0,"packets":0,"queues":null},"resizable":true,"style":"automatic","vcpus":1},"snapshots":{},"state":"stopped","tags":{},"trouble":null,"user":"root","vm":{"client_token":"","launch_number":0,"on_stop":"stop","performance":"high","request_hash":"","reservation":""},"zone":"local"}');
CREATE TABLE jobs (
        id       BIGINT PRIMARY KEY,
        project  TEXT NOT NULL,
        uid      BIGINT NOT NULL,
        owner    TEXT NOT NULL,
        name     TEXT NOT NULL,
        finished INTEGER NOT NULL,
        document TEXT NOT NULL
      , instance TEXT NOT NULL DEFAULT '');
INSERT INTO "jobs" VALUES(1,'vision',0,'root','first',1,'{"after":[],"alerts":[],"attached":true,"attempt":{"backfill":null,"boot_id":"5e68078b-64b4-4fc5-bae1-c0c5c4c5fb5d","grant":{"bytes":2290089984,"dedicated":false,"millicpus":800,"node":"demo","slices":[{"bytes":4294967296,"card":"GPU-d0a7b80a-4ff2-4f2a-6045-dda562731626","compute":null,"kind":"share","milligpus":100,"model":"nvidia-a100-40gb","partition":null,"vgpu":null}]},"is_bound":true,"number":1,"pause":null,"pause_failure":"","pause_steps":0,"paused_ms":0,"pod_uid":"","port":22510,"resumed_at":null,"started_at":1798553150510},"claim":null,"cleared_node":null,"command":["true"],"context":"9c3bf2e5c32f351ae2c12bcff6709d6f","directory":"/","earlier":[],"enclosure":null,"home":"/root","id":1,"identity":{"gid":0,"groups":[],"uid":0},"name":"first","outcome":{"at":1798553150565,"exit_code":0,"message":"","reason":"exited"},"output":"","pod":null,"project":"vision","request":{"bytes":null,"gpu_bytes":4294967296,"gpu_compute":null,"gpu_model":null,"gpus":1,"grace_ms":10000,"may_pause":true,"mig":null,"millicpus":null,"preemptible":true,"priority":0,"requeue":true,"size":null,"strict_compute":false,"takes_any_device":false,"terms":"","time_limit_ms":86400000,"vgpu":null},"stop":null,"submitted_at":1798553150510,"task":null,"ticket":null,"user":"root"}','');
INSERT INTO "jobs" VALUES(2,'default',0,'root','',1,'{"after":[],"alerts":[],"attached":false,"attempt":{"backfill":null,"boot_id":"5e68078b-64b4-4fc5-bae1-c0c5c4c5fb5d","grant":{"bytes":4294967296,"dedicated":false,"millicpus":1000,"node":"demo","slices":[]},"is_bound":true,"number":1,"pause":null,"pause_failure":"","pause_steps":0,"paused_ms":0,"pod_uid":"","port":22594,"resumed_at":null,"started_at":1798553150594},"claim":null,"cleared_node":null,"command":["true"],"context":"578da52e6e7f359f2026dc95ed19105b","directory":"/","earlier":[],"enclosure":null,"home":"/root","id":2,"identity":{"gid":0,"groups":[],"uid":0},"name":"","outcome":{"at":1798553150661,"exit_code":0,"message":"","reason":"exited"},"output":"","pod":null,"project":"default","request":{"bytes":null,"gpu_bytes":null,"gpu_compute":null,"gpu_model":null,"gpus":0,"grace_ms":10000,"may_pause":true,"mig":null,"millicpus":null,"preemptible":true,"priority":0,"requeue":true,"size":null,"strict_compute":false,"takes_any_device":false,"terms":"","time_limit_ms":null,"vgpu":null},"stop":null,"submitted_at":1798553150594,"task":{"array":{"first":2,"last":3},"index":0,"most_at_once":null},"ticket":null,"user":"root"}','');
INSERT INTO "jobs" VALUES(3,'default',0,'root','',1,'{"after":[],"alerts":[],"attached":false,"attempt":{"backfill":null,"boot_id":"5e68078b-64b4-4fc5-bae1-c0c5c4c5fb5d","grant":{"bytes":4294967296,"dedicated":false,"millicpus":1000,"node":"demo","slices":[]},"is_bound":true,"number":1,"pause":null,"pause_failure":"","pause_steps":0,"paused_ms":0,"pod_uid":"","port":22595,"resumed_at":null,"started_at":1798553150594},"claim":null,"cleared_node":null,"command":["true"],"context":"578da52e6e7f359f2026dc95ed19105b","directory":"/","earlier":[],"enclosure":null,"home":"/root","id":3,"identity":{"gid":0,"groups":[],"uid":0},"name":"","outcome":{"at":1798553150681,"exit_code":0,"message":"","reason":"exited"},"output":"","pod":null,"project":"default","request":{"bytes":null,"gpu_bytes":null,"gpu_compute":null,"gpu_model":null,"gpus":0,"grace_ms":10000,"may_pause":true,"mig":null,"millicpus":null,"preemptible":true,"priority":0,"requeue":true,"size":null,"strict_compute":false,"takes_any_device":false,"terms":"","time_limit_ms":null,"vgpu":null},"stop":null,"submitted_at":1798553150594,"task":{"array":{"first":2,"last":3},"index":1,"most_at_once":null},"ticket":null,"user":"root"}','');
CREATE TABLE ledger (
        number INTEGER PRIMARY KEY, kind TEXT NOT NULL, at BIGINT NOT NULL, day TEXT NOT NULL,
        holder TEXT NOT NULL, project TEXT NOT NULL, owner TEXT NOT NULL, model TEXT NOT NULL,
        milligpus BIGINT NOT NULL, use TEXT NOT NULL, size TEXT NOT NULL, seconds BIGINT NOT NULL,
        per_hour BIGINT NOT NULL, amount BIGINT NOT NULL, balance BIGINT,
        used BIGINT NOT NULL, busy BIGINT NOT NULL, timed BIGINT NOT NULL, note TEXT NOT NULL
      );
INSERT INTO "ledger" VALUES(1,'grant',1798553150474,'2026-12-29','','vision','root','',0,'active','',0,0,500000000,500000000,0,0,0,'start');
INSERT INTO "ledger" VALUES(2,'charge',1798553150510,'2026-12-29','job-1.1','vision','root','nvidia-a100-40gb',100,'active','',1,360000000,-100000,499900000,0,0,0,'');
CREATE TABLE notices (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "notices" VALUES('2026-12-29T14:05:50.510Z/vision/credits-low','{"at":1798553150510,"event":"credits-low","id":"2026-12-29T14:05:50.510Z/vision/credits-low","left_ms":5000000,"message":"project \"vision\" will run out of credits within 1d, and its GPU work will stop.\nIt has 500, which lasts 1h23m20s at 360 an hour. Ask an administrator for more: tranche credits grant vision AMOUNT","project":"vision"}');
CREATE TABLE pools (name TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE prices (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "prices" VALUES('nvidia-a100-40gb 2026-12-29T14:05:50.461Z','{"from":1798553150461,"per_hour":3600000000,"reserved_per_hour":1800000000,"subject":"nvidia-a100-40gb"}');
INSERT INTO "prices" VALUES('nvidia-a100-40gb 2026-12-29T14:05:50.714Z','{"from":1798553150714,"per_hour":0,"reserved_per_hour":0,"subject":"nvidia-a100-40gb"}');
CREATE TABLE projects (name TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "projects" VALUES('default','{"budget":null,"closed":false,"created_at":0,"default_time_ms":null,"department":null,"idle_time_ms":null,"limit":null,"max_time_ms":null,"members":[],"model_limits":{},"name":"default","priority":0,"quota":null,"recent_use":{"at":1798553150681,"gpus":0.0},"weight":1000}');
INSERT INTO "projects" VALUES('vision','{"budget":{"milligpu_ms":360000000000,"period":"week"},"closed":false,"created_at":1798553150426,"default_time_ms":null,"department":"lab","idle_time_ms":null,"limit":2000,"max_time_ms":86400000,"members":[{"id":61001,"joined":0,"limit":500,"manages":false,"name":"61001","through":[]},{"id":61050,"joined":1,"limit":null,"manages":false,"name":"@61050","through":[]}],"model_limits":{},"name":"vision","priority":0,"quota":1000,"recent_use":{"at":1798553150565,"gpus":6.303421584696878e-09},"weight":1000}');
CREATE TABLE purses (project TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "purses" VALUES('vision','{"balance":499900000,"by_day":{"2026-12-29":100000},"imported":{},"project":"vision","warned":{"credits":86400000}}');
CREATE TABLE sessions (id TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE settings (name TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "settings" VALUES('guard_proved_for','{"key":"guard_proved_for","value":"f9fa88af92bba63a760dc0eead9ae385b0a2e408348164a4012b48d388a87815"}');
INSERT INTO "settings" VALUES('first_id uid 0','{"key":"first_id uid 0","value":"1879048192"}');
INSERT INTO "settings" VALUES('last_id','{"key":"last_id","value":"fe8e1850"}');
CREATE TABLE tabs (holder TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "tabs" VALUES('fgpu-fe8e1850','{"boot_id":"5e68078b-64b4-4fc5-bae1-c0c5c4c5fb5d","carry":0,"holder":"fgpu-fe8e1850","measured":{"busy":0,"timed":0,"used":0},"seen_ms":0,"since":1798553150727,"terms":{"milligpus":200,"model":"nvidia-a100-40gb","parts":1,"project":"vision","size":"","use":"reserved","user":"root"},"uptime_ms":2148388}');
CREATE TABLE tokens (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "tokens" VALUES('token-2dec2fb19b1b','{"administrator":false,"created_at":1798553150486,"hash":"8fb614c85d5f11ea8d19215de8085d04c8d5fc355116bec95a088ddfe97d8da6","id":"token-2dec2fb19b1b","uid":61001,"user":"61001"}');
CREATE TABLE upkeep (subject TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "upkeep" VALUES('GPU-e398477f-afe4-fe5c-5142-b124f015a2af','{"drained":"drained by root: fan","last_strike":0,"strikes":0,"subject":"GPU-e398477f-afe4-fe5c-5142-b124f015a2af","verdict":null}');
CREATE TABLE usage (
        day TEXT NOT NULL, project TEXT NOT NULL, owner TEXT NOT NULL, model TEXT NOT NULL,
        active BIGINT NOT NULL, reserved BIGINT NOT NULL,
        used BIGINT NOT NULL, busy BIGINT NOT NULL, timed BIGINT NOT NULL,
        active_credits BIGINT NOT NULL, reserved_credits BIGINT NOT NULL,
        PRIMARY KEY (day, project, owner, model)
      ) WITHOUT ROWID;
INSERT INTO "usage" VALUES('2026-12-29','vision','root','nvidia-a100-40gb',100000,0,0,0,0,100000,0);
CREATE INDEX unfinished_jobs ON jobs (id) WHERE finished = 0;
CREATE INDEX named_jobs ON jobs (name, id) WHERE name <> '';
CREATE INDEX ledger_of_projects ON ledger (project, number);
CREATE TRIGGER ledger_is_not_changed BEFORE UPDATE ON ledger
        BEGIN SELECT RAISE(ABORT, 'the ledger is only added to'); END;
CREATE TRIGGER ledger_is_not_cut BEFORE DELETE ON ledger
        BEGIN SELECT RAISE(ABORT, 'the ledger is only added to'); END;
CREATE INDEX jobs_of_projects ON jobs (project, id);
CREATE INDEX jobs_of_uids ON jobs (uid, id);
CREATE INDEX jobs_of_owners ON jobs (owner, id);
COMMIT;
