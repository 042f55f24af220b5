PRAGMA application_id = 1416785507;
PRAGMA user_version = 9;
BEGIN TRANSACTION;
CREATE TABLE access_keys (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "access_keys" VALUES('AFB48758020AA3D687C5','{"administrator":false,"created_at":1798994470237,"id":"AFB48758020AA3D687C5","origin":{"person":"","token":""},"project":"vision","secret":"40E5EF88C0E0E1C7CC101B0DF5ACF5D52422CAD6","uid":61001,"user":"61001"}');
CREATE TABLE audit (
        number INTEGER PRIMARY KEY, owner TEXT NOT NULL, document TEXT NOT NULL
      );
INSERT INTO "audit" VALUES(1,'root','{"action":"createDepartment","at":1798994470152,"changed":["lab"],"details":"{\"name\":\"lab\",\"quota\":\"2\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(2,'root','{"action":"createProject","at":1798994470165,"changed":["vision"],"details":"{\"department\":\"lab\",\"gpu_hours\":\"100/week\",\"limit\":\"2\",\"max_time\":\"1d\",\"name\":\"vision\",\"quota\":\"1\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(3,'root','{"action":"addMember","at":1798994470178,"changed":["vision"],"details":"","fingerprint":"","target":"vision 61001 limit=0.5","user":"root"}');
INSERT INTO "audit" VALUES(4,'root','{"action":"addMember","at":1798994470190,"changed":["vision"],"details":"","fingerprint":"","target":"vision @61050","user":"root"}');
INSERT INTO "audit" VALUES(5,'root','{"action":"setPrice","at":1798994470202,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"3600\"}","fingerprint":"","target":"a100-40gb","user":"root"}');
INSERT INTO "audit" VALUES(6,'root','{"action":"grantCredits","at":1798994470213,"changed":["vision"],"details":"{\"amount\":\"500\",\"note\":\"start\"}","fingerprint":"","target":"vision","user":"root"}');
INSERT INTO "audit" VALUES(7,'root','{"action":"createToken","at":1798994470226,"changed":["token-4a74c0a8d5e1"],"details":"{\"administrator\":false,\"user\":\"61001\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(8,'root','{"action":"createAccessKey","at":1798994470237,"changed":["AFB48758020AA3D687C5"],"details":"{\"user\":\"61001\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(9,'root','{"action":"createJob","at":1798994470249,"changed":["job-1"],"details":"{\"attached\":true,\"directory\":\"/\",\"gpu_memory\":\"4GiB\",\"name\":\"first\",\"no_wait\":false,\"project\":\"vision\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(10,'root','{"action":"createJob","at":1798994470321,"changed":["job-2","job-3"],"details":"{\"array\":\"0-1\",\"attached\":false,\"directory\":\"/\",\"gpus\":0,\"no_wait\":false}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(11,'root','{"action":"createInstance","at":1798994470381,"changed":["i-7aa49f9e"],"details":"{\"dedicated\":false,\"home\":\"/\",\"name\":\"dev\",\"stopped\":true}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(12,'root','{"action":"setPrice","at":1798994470393,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"0\"}","fingerprint":"","target":"a100-40gb","user":"root"}');
INSERT INTO "audit" VALUES(13,'root','{"action":"allocateGpu","at":1798994470405,"changed":["fgpu-18dc194f"],"details":"{\"delete_with_instance\":false,\"gpu_memory\":\"8GiB\",\"model\":\"a100-40gb\",\"project\":\"vision\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(14,'root','{"action":"drainNode","at":1798994470417,"changed":["GPU-e398477f-afe4-fe5c-5142-b124f015a2af"],"details":"","fingerprint":"","target":"demo card=1 reason=fan","user":"root"}');
CREATE TABLE commands (id BIGINT PRIMARY KEY, last_id BIGINT NOT NULL, document TEXT NOT NULL);
CREATE TABLE costs (
        job BIGINT NOT NULL, instance TEXT NOT NULL, amount BIGINT NOT NULL,
        PRIMARY KEY (job, instance)
      ) WITHOUT ROWID;
INSERT INTO "costs" VALUES(1,'',100000);
CREATE TABLE departments (name TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "departments" VALUES('lab','{"created_at":1798994470152,"limit":null,"name":"lab","quota":2000,"weight":1000}');
CREATE TABLE gpus (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "gpus" VALUES('fgpu-18dc194f','{"bytes":8589934592,"card":"","created_at":1798994470405,"delete_with_instance":false,"generation":"v5","id":"fgpu-18dc194f","identity":{"gid":0,"groups":[],"uid":0},"instance":"","kind":"share","limits":{"generations":["v5","v6"],"most_bytes":268435456000,"most_vcpus":35},"milligpus":200,"model":"nvidia-a100-40gb","ordered_as":"","profile":null,"project":"vision","state":"allocated","tags":{},"user":"root","zone":"local"}');
CREATE TABLE history (
        step BIGINT NOT NULL, at BIGINT NOT NULL, subject TEXT NOT NULL,
        readings BIGINT NOT NULL, allocated BIGINT NOT NULL, memory BIGINT NOT NULL,
        timed_readings BIGINT NOT NULL, busy BIGINT NOT NULL,
        PRIMARY KEY (step, at, subject)
      ) WITHOUT ROWID;
CREATE TABLE images (id TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE instances (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "instances" VALUES('i-7aa49f9e','{"changed_at":1798994470381,"chore":null,"command":[],"context":"65d7e2ea84a6668f46d0cb1b21b39200","created_at":1798994470381,"dedicated":false,"enclosure":{"disk_bytes":0,"first_id":1879048192,"hostname":"dev","image":null,"instance":"i-7aa49f9e","limits":{"megabits":0,"packets":0,"queues":null},"local_disks":[],"network_function":"","ports":[],"ssh_keys":"","stands_in":false,"user_data":"","uses_entrypoint":false,"variables":[],"volumes":[]},"gives_up_gpus":false,"gpus_since":null,"home":"/","id":"i-7aa49f9e","identity":{"gid":0,"groups":[],"uid":0},"lacks_disks":false,"last_run":null,"name":"dev","next_size":null,"project":"default","protected":false,"run":null,"sequel":"stop","size":{"bytes":4294967296,"generation":"v5","gpu":{"bytes":null,"limits":{"generations":[],"most_bytes":null,"most_vcpus":null},"mig":null,"model":"","vgpu":null},"gpus":0,"guest":{"advised_disk_bytes":null,"always_tells_of_driver":false,"driver":null,"driver_notes":[],"has_sriov":false,"least_disk_bytes":null,"operating_systems":[]},"local_disk_bytes":0,"local_disks":0,"name":"cpu","needs_nvlink":false,"network":{"megabits":0,"packets":0,"queues":null},"resizable":true,"style":"automatic","vcpus":1},"snapshots":{},"state":"stopped","tags":{},"trouble":null,"user":"root","vm":{"client_token":"","launch_number":0,"on_stop":"stop","performance":"high","request_hash":"","reservation":""},"zone":"local"}');
CREATE TABLE jobs (
        id       BIGINT PRIMARY KEY,
        project  TEXT NOT NULL,
        uid      BIGINT NOT NULL,
        owner    TEXT NOT NULL,
        name     TEXT NOT NULL,
        finished INTEGER NOT NULL,
        document TEXT NOT NULL
      , instance TEXT NOT NULL DEFAULT '', state TEXT NOT NULL DEFAULT '', finished_at BIGINT);
INSERT INTO "jobs" VALUES(1,'vision',0,'root','first',1,'{"after":[],"alerts":[],"attached":true,"attempt":{"backfill":null,"boot_id":"534a9e33-3f24-4119-aeb0-9ed607c204f8","grant":{"bytes":2290089984,"dedicated":false,"millicpus":800,"node":"demo","slices":[{"bytes":4294967296,"card":"GPU-d0a7b80a-4ff2-4f2a-6045-dda562731626","compute":null,"kind":"share","milligpus":100,"model":"nvidia-a100-40gb","partition":null,"vgpu":null}],"spare_millicpus":400},"is_bound":true,"number":1,"pause":null,"pause_failure":"","pause_steps":0,"paused_ms":0,"pod_uid":"","port":29249,"resumed_at":null,"started_at":1798994470249,"usage":{"bytes":1499136,"cpu_ms":1,"gpu_bytes":null,"gpu_ms":0,"watched_ms":0}},"begin":null,"claim":null,"cleared_node":null,"command":["true"],"context":"9a2b2eee39d21a78e9f358958fa94061","directory":"/","earlier":[],"enclosure":null,"events":[],"gang":null,"hold":null,"home":"/root","id":1,"identity":{"gid":0,"groups":[],"uid":0},"name":"first","notify":{"events":[],"to":""},"outcome":{"at":1798994470301,"exit_code":0,"kept_folder":"","message":"","reason":"exited"},"output":"","pod":null,"project":"vision","request":{"bytes":null,"gpu_bytes":4294967296,"gpu_compute":null,"gpu_model":null,"gpus":1,"grace_ms":10000,"may_pause":true,"mig":null,"millicpus":null,"preemptible":true,"priority":0,"requeue":true,"retries":0,"size":null,"strict_compute":false,"takes_any_device":false,"terms":"","time_limit_ms":86400000,"vgpu":null},"retried":0,"revived_at":null,"stop":null,"submitted_at":1798994470249,"task":null,"ticket":null,"user":"root"}','','succeeded',1798994470301);
INSERT INTO "jobs" VALUES(2,'default',0,'root','',1,'{"after":[],"alerts":[],"attached":false,"attempt":{"backfill":null,"boot_id":"534a9e33-3f24-4119-aeb0-9ed607c204f8","grant":{"bytes":4294967296,"dedicated":false,"millicpus":1000,"node":"demo","slices":[],"spare_millicpus":0},"is_bound":true,"number":1,"pause":null,"pause_failure":"","pause_steps":0,"paused_ms":0,"pod_uid":"","port":29321,"resumed_at":null,"started_at":1798994470321,"usage":{"bytes":1114112,"cpu_ms":0,"gpu_bytes":null,"gpu_ms":0,"watched_ms":0}},"begin":null,"claim":null,"cleared_node":null,"command":["true"],"context":"8d48f43088011916d90b91b88b0cba95","directory":"/","earlier":[],"enclosure":null,"events":[],"gang":null,"hold":null,"home":"/root","id":2,"identity":{"gid":0,"groups":[],"uid":0},"name":"","notify":{"events":[],"to":""},"outcome":{"at":1798994470361,"exit_code":0,"kept_folder":"","message":"","reason":"exited"},"output":"","pod":null,"project":"default","request":{"bytes":null,"gpu_bytes":null,"gpu_compute":null,"gpu_model":null,"gpus":0,"grace_ms":10000,"may_pause":true,"mig":null,"millicpus":null,"preemptible":true,"priority":0,"requeue":true,"retries":0,"size":null,"strict_compute":false,"takes_any_device":false,"terms":"","time_limit_ms":null,"vgpu":null},"retried":0,"revived_at":null,"stop":null,"submitted_at":1798994470321,"task":{"array":{"first":2,"last":3},"index":0,"most_at_once":null},"ticket":null,"user":"root"}','','succeeded',1798994470361);
INSERT INTO "jobs" VALUES(3,'default',0,'root','',1,'{"after":[],"alerts":[],"attached":false,"attempt":{"backfill":null,"boot_id":"534a9e33-3f24-4119-aeb0-9ed607c204f8","grant":{"bytes":4294967296,"dedicated":false,"millicpus":1000,"node":"demo","slices":[],"spare_millicpus":0},"is_bound":true,"number":1,"pause":null,"pause_failure":"","pause_steps":0,"paused_ms":0,"pod_uid":"","port":29322,"resumed_at":null,"started_at":1798994470321,"usage":{"bytes":1032192,"cpu_ms":0,"gpu_bytes":null,"gpu_ms":0,"watched_ms":0}},"begin":null,"claim":null,"cleared_node":null,"command":["true"],"context":"8d48f43088011916d90b91b88b0cba95","directory":"/","earlier":[],"enclosure":null,"events":[],"gang":null,"hold":null,"home":"/root","id":3,"identity":{"gid":0,"groups":[],"uid":0},"name":"","notify":{"events":[],"to":""},"outcome":{"at":1798994470361,"exit_code":0,"kept_folder":"","message":"","reason":"exited"},"output":"","pod":null,"project":"default","request":{"bytes":null,"gpu_bytes":null,"gpu_compute":null,"gpu_model":null,"gpus":0,"grace_ms":10000,"may_pause":true,"mig":null,"millicpus":null,"preemptible":true,"priority":0,"requeue":true,"retries":0,"size":null,"strict_compute":false,"takes_any_device":false,"terms":"","time_limit_ms":null,"vgpu":null},"retried":0,"revived_at":null,"stop":null,"submitted_at":1798994470321,"task":{"array":{"first":2,"last":3},"index":1,"most_at_once":null},"ticket":null,"user":"root"}','','succeeded',1798994470361);
CREATE TABLE ledger (
        number INTEGER PRIMARY KEY, kind TEXT NOT NULL, at BIGINT NOT NULL, day TEXT NOT NULL,
        holder TEXT NOT NULL, project TEXT NOT NULL, owner TEXT NOT NULL, model TEXT NOT NULL,
        milligpus BIGINT NOT NULL, use TEXT NOT NULL, size TEXT NOT NULL, seconds BIGINT NOT NULL,
        per_hour BIGINT NOT NULL, amount BIGINT NOT NULL, balance BIGINT,
        used BIGINT NOT NULL, busy BIGINT NOT NULL, timed BIGINT NOT NULL, note TEXT NOT NULL
      , memory BIGINT);
INSERT INTO "ledger" VALUES(1,'grant',1798994470213,'2027-01-03','','vision','root','',0,'active','',0,0,500000000,500000000,0,0,0,'start',0);
INSERT INTO "ledger" VALUES(2,'charge',1798994470249,'2027-01-03','job-1.1','vision','root','nvidia-a100-40gb',100,'active','',1,360000000,-100000,499900000,0,0,0,'',0);
CREATE TABLE logins (id TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE notices (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "notices" VALUES('2027-01-03T16:41:10.249Z/vision/credits-low','{"at":1798994470249,"event":"credits-low","id":"2027-01-03T16:41:10.249Z/vision/credits-low","left_ms":5000000,"message":"project \"vision\" will run out of credits within 1d, and its GPU work will stop.\nIt has 500, which lasts 1h23m20s at 360 an hour. Ask an administrator for more: tranche credits grant vision AMOUNT","project":"vision"}');
CREATE TABLE notifications (id TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE people (name TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE pools (name TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE prices (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "prices" VALUES('nvidia-a100-40gb 2027-01-03T16:41:10.202Z','{"from":1798994470202,"per_hour":3600000000,"reserved_per_hour":1800000000,"subject":"nvidia-a100-40gb"}');
INSERT INTO "prices" VALUES('nvidia-a100-40gb 2027-01-03T16:41:10.393Z','{"from":1798994470393,"per_hour":0,"reserved_per_hour":0,"subject":"nvidia-a100-40gb"}');
CREATE TABLE projects (name TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "projects" VALUES('default','{"budget":null,"closed":false,"created_at":0,"default_time_ms":null,"department":null,"disk_quota_bytes":null,"former":[],"idle_time_ms":null,"limit":null,"max_instance_time_ms":null,"max_time_ms":null,"members":[],"model_limits":{},"name":"default","priority":0,"quota":null,"recent_use":{"at":1798994470361,"gpus":0.0},"weight":1000}');
INSERT INTO "projects" VALUES('vision','{"budget":{"milligpu_ms":360000000000,"period":"week"},"closed":false,"created_at":1798994470165,"default_time_ms":null,"department":"lab","disk_quota_bytes":null,"former":[],"idle_time_ms":null,"limit":2000,"max_instance_time_ms":null,"max_time_ms":86400000,"members":[{"budget":null,"credits":null,"id":61001,"joined":0,"limit":500,"manages":false,"name":"61001","through":[]},{"budget":null,"credits":null,"id":61050,"joined":1,"limit":null,"manages":false,"name":"@61050","through":[]}],"model_limits":{},"name":"vision","priority":0,"quota":1000,"recent_use":{"at":1798994470301,"gpus":5.959598592397697e-09},"weight":1000}');
CREATE TABLE purses (project TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "purses" VALUES('vision','{"balance":499900000,"by_day":{"2027-01-03":100000},"imported":{},"project":"vision","warned":{"credits":86400000}}');
CREATE TABLE receipts (id TEXT PRIMARY KEY, at BIGINT NOT NULL, document TEXT NOT NULL);
INSERT INTO "receipts" VALUES('748d404236c27ef6950b992fea23edbde98b1b819598c065316b58938be769db',1798994470152,'{"action":"createDepartment","at":1798994470152,"changed":["lab"],"details":"{\"name\":\"lab\",\"quota\":\"2\"}","fingerprint":"2e15a9962ed9cdeec71500b72a5256c4f75c410e752ee1fd6079ca6218959d0e","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('f9ca427c4572c0a00e6b4d7e9603b411ddc3bb69d86936e02a7347df3c584069',1798994470165,'{"action":"createProject","at":1798994470165,"changed":["vision"],"details":"{\"department\":\"lab\",\"gpu_hours\":\"100/week\",\"limit\":\"2\",\"max_time\":\"1d\",\"name\":\"vision\",\"quota\":\"1\"}","fingerprint":"8727802ceca4649fb3f123d10cc1026c33f9d785ae62a47cf047be107e97df63","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('568b0c60bb5860aea3921ddec0adfa3503b189ed959e85c51bfc5aced76ebff8',1798994470178,'{"action":"addMember","at":1798994470178,"changed":["vision"],"details":"","fingerprint":"07ee9a9ac3e5493e2c63073f1b54f938d47475bd585c7ec9d702445ef6ed86c6","target":"vision 61001 limit=0.5","user":"root"}');
INSERT INTO "receipts" VALUES('524a4f16379ee9e6715abbcfb6d8a64c0e8ffabef7624ba08b332b357e5439fc',1798994470190,'{"action":"addMember","at":1798994470190,"changed":["vision"],"details":"","fingerprint":"1342832e98b3eb51ba586c33025b295bba0b39a762b1218271b6d26cf8db0d2b","target":"vision @61050","user":"root"}');
INSERT INTO "receipts" VALUES('5145322b0917f7ae771456b812157ba14bcff171e1b28ae53b02b6bbc39757d9',1798994470202,'{"action":"setPrice","at":1798994470202,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"3600\"}","fingerprint":"7b7632ac83b68c42fbe5fc4a7144c6ce1ac233f3dc6a6e795be82fc380522079","target":"a100-40gb","user":"root"}');
INSERT INTO "receipts" VALUES('6c48fbce4c5ff8ec7b94a5b0c5ca80cd808ef7e36adef2b7588c5dc84e0c4dfc',1798994470213,'{"action":"grantCredits","at":1798994470213,"changed":["vision"],"details":"{\"amount\":\"500\",\"note\":\"start\"}","fingerprint":"260acda4b3098059093326c3b23ba26e85827ba937c7cdcf58f93b8fa2ce0c98","target":"vision","user":"root"}');
INSERT INTO "receipts" VALUES('914d9b90851a8d561f70c43612cb704fe719fb02c62d2fcd766a65b58b0ac528',1798994470226,'{"action":"createToken","at":1798994470226,"changed":["token-4a74c0a8d5e1"],"details":"{\"administrator\":false,\"user\":\"61001\"}","fingerprint":"2f7f5dc7cc7a6ae027531f7c567ed01706faa8c76217c7c25bd351ba1ef014f9","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('e81cdeb41dc13838dce8ecddfee16e652484840281afcad5146113df4967e0fc',1798994470237,'{"action":"createAccessKey","at":1798994470237,"changed":["AFB48758020AA3D687C5"],"details":"{\"user\":\"61001\"}","fingerprint":"77c96a09c23fdc43d2de61761098bc78389b373bd4483315e46452728812a516","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('e6df214444c9c88e913515055f32499e755f26c00acd57425b39d637f2b18a8a',1798994470249,'{"action":"createJob","at":1798994470249,"changed":["job-1"],"details":"{\"attached\":true,\"directory\":\"/\",\"gpu_memory\":\"4GiB\",\"name\":\"first\",\"no_wait\":false,\"project\":\"vision\"}","fingerprint":"f29d40b9a8208b368602d652d4d454316c9ad6ced387a313a7513e1914f6ea99","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('6e264e0226b2c8f9efb9e6c1b2bed6721b4e6578f223483002becc26d95c0116',1798994470321,'{"action":"createJob","at":1798994470321,"changed":["job-2","job-3"],"details":"{\"array\":\"0-1\",\"attached\":false,\"directory\":\"/\",\"gpus\":0,\"no_wait\":false}","fingerprint":"fb42f84f4b8ce2b8620ea924be6d5a10ccd3f58caae037c16a44dfee3f39d76c","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('e54cfdca7ce72f7915831d19b0b3f138813b7bb83450bd631221d961f78a09c7',1798994470381,'{"action":"createInstance","at":1798994470381,"changed":["i-7aa49f9e"],"details":"{\"dedicated\":false,\"home\":\"/\",\"name\":\"dev\",\"stopped\":true}","fingerprint":"01aa25939a9ec1bc3609c618d1ec1af84533b1bbf6f0b8db2bb97a6158e1492c","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('2e1a8c58d67c19115db9245ca65a7dc5f81197f86261a7934403927944de3c43',1798994470393,'{"action":"setPrice","at":1798994470393,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"0\"}","fingerprint":"90505f3cb71b6ee7f40f451c04913565e04b35c9737d7660029864d4e261c297","target":"a100-40gb","user":"root"}');
INSERT INTO "receipts" VALUES('5e11df0ad13a8ee7c2ca788624b520a1aaf5091594ed5e770416c3a931cd5038',1798994470405,'{"action":"allocateGpu","at":1798994470405,"changed":["fgpu-18dc194f"],"details":"{\"delete_with_instance\":false,\"gpu_memory\":\"8GiB\",\"model\":\"a100-40gb\",\"project\":\"vision\"}","fingerprint":"ce1b2131e53cf90cc73b44d7e1800f8414bf7776169bedc88117a7f3c0b69d43","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('72acbdaeffe449e517932108b3c991cae24974c365527db6740dd5aca4d37ec9',1798994470417,'{"action":"drainNode","at":1798994470417,"changed":["GPU-e398477f-afe4-fe5c-5142-b124f015a2af"],"details":"","fingerprint":"da51ea33d1daed9bd5a77e8c14a39e04c5decea452f47fb550adf08879f8b7b2","target":"demo card=1 reason=fan","user":"root"}');
CREATE TABLE sessions (id TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE settings (name TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "settings" VALUES('guard_proved_for','{"key":"guard_proved_for","value":"0b979d89cf905b0abf26493c842c9f5d9030d9938c403a0dae432ed7bd3d30e4"}');
INSERT INTO "settings" VALUES('first_id uid 0','{"key":"first_id uid 0","value":"1879048192"}');
INSERT INTO "settings" VALUES('last_id','{"key":"last_id","value":"18dc194f"}');
CREATE TABLE spending (
        project TEXT NOT NULL, owner TEXT NOT NULL, document TEXT NOT NULL,
        PRIMARY KEY (project, owner)
      );
INSERT INTO "spending" VALUES('vision','root','{"by_day":{"2027-01-03":100000},"credits":100000,"identity":{"gid":0,"groups":[],"uid":0},"project":"vision","user":"root"}');
CREATE TABLE tabs (holder TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "tabs" VALUES('fgpu-18dc194f','{"boot_id":"534a9e33-3f24-4119-aeb0-9ed607c204f8","carry":0,"holder":"fgpu-18dc194f","measured":{"busy":0,"memory":0,"timed":0,"used":0},"seen_ms":0,"since":1798994470405,"terms":{"instance":"","milligpus":200,"model":"nvidia-a100-40gb","parts":1,"project":"vision","size":"","use":"reserved","user":"root"},"uptime_ms":9982223}');
CREATE TABLE tokens (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "tokens" VALUES('token-4a74c0a8d5e1','{"administrator":false,"created_at":1798994470226,"expires_at":1806770470226,"hash":"dee94b99deabfa0a13db0f167beb0e1e0db0fdc7fff500c25690e1238ef039f8","id":"token-4a74c0a8d5e1","last_used_at":null,"origin":{"person":"","token":""},"uid":61001,"user":"61001"}');
CREATE TABLE upkeep (subject TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "upkeep" VALUES('GPU-e398477f-afe4-fe5c-5142-b124f015a2af','{"drained":"drained by root: fan","heard_until":0,"last_strike":0,"strikes":0,"subject":"GPU-e398477f-afe4-fe5c-5142-b124f015a2af","verdict":null}');
CREATE TABLE usage (
        day TEXT NOT NULL, project TEXT NOT NULL, owner TEXT NOT NULL, model TEXT NOT NULL,
        active BIGINT NOT NULL, reserved BIGINT NOT NULL,
        used BIGINT NOT NULL, busy BIGINT NOT NULL, timed BIGINT NOT NULL,
        active_credits BIGINT NOT NULL, reserved_credits BIGINT NOT NULL, memory BIGINT,
        PRIMARY KEY (day, project, owner, model)
      ) WITHOUT ROWID;
INSERT INTO "usage" VALUES('2027-01-03','vision','root','nvidia-a100-40gb',100000,0,0,0,0,100000,0,0);
CREATE TABLE users (id TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE windows (name TEXT PRIMARY KEY, document TEXT NOT NULL);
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
CREATE INDEX receipts_by_age ON receipts (at);
COMMIT;
