PRAGMA application_id = 1416785507;
PRAGMA user_version = 8;
BEGIN TRANSACTION;
CREATE TABLE access_keys (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "access_keys" VALUES('8B62FCE0D8E3D972AEA4','{"administrator":false,"created_at":1798944521671,"id":"8B62FCE0D8E3D972AEA4","origin":{"person":"","token":""},"project":"vision","secret":"CD1FB72F2BD463C929B9D6982B6BF8720D6EFE0B","uid":61001,"user":"61001"}');
CREATE TABLE audit (
        number INTEGER PRIMARY KEY, owner TEXT NOT NULL, document TEXT NOT NULL
      );
INSERT INTO "audit" VALUES(1,'root','{"action":"createDepartment","at":1798944521615,"changed":["lab"],"details":"{\"name\":\"lab\",\"quota\":\"2\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(2,'root','{"action":"createProject","at":1798944521623,"changed":["vision"],"details":"{\"department\":\"lab\",\"gpu_hours\":\"100/week\",\"limit\":\"2\",\"max_time\":\"1d\",\"name\":\"vision\",\"quota\":\"1\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(3,'root','{"action":"addMember","at":1798944521632,"changed":["vision"],"details":"","fingerprint":"","target":"vision 61001 limit=0.5","user":"root"}');
INSERT INTO "audit" VALUES(4,'root','{"action":"addMember","at":1798944521640,"changed":["vision"],"details":"","fingerprint":"","target":"vision @61050","user":"root"}');
INSERT INTO "audit" VALUES(5,'root','{"action":"setPrice","at":1798944521647,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"3600\"}","fingerprint":"","target":"a100-40gb","user":"root"}');
INSERT INTO "audit" VALUES(6,'root','{"action":"grantCredits","at":1798944521656,"changed":["vision"],"details":"{\"amount\":\"500\",\"note\":\"start\"}","fingerprint":"","target":"vision","user":"root"}');
INSERT INTO "audit" VALUES(7,'root','{"action":"createToken","at":1798944521663,"changed":["token-76fb9adc41e5"],"details":"{\"administrator\":false,\"user\":\"61001\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(8,'root','{"action":"createAccessKey","at":1798944521671,"changed":["8B62FCE0D8E3D972AEA4"],"details":"{\"user\":\"61001\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(9,'root','{"action":"createJob","at":1798944521679,"changed":["job-1"],"details":"{\"attached\":true,\"directory\":\"/\",\"gpu_memory\":\"4GiB\",\"name\":\"first\",\"no_wait\":false,\"project\":\"vision\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(10,'root','{"action":"createJob","at":1798944521737,"changed":["job-2","job-3"],"details":"{\"array\":\"0-1\",\"attached\":false,\"directory\":\"/\",\"gpus\":0,\"no_wait\":false}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(11,'root','{"action":"createInstance","at":1798944521780,"changed":["i-77aa77e5"],"details":"{\"dedicated\":false,\"home\":\"/\",\"name\":\"dev\",\"stopped\":true}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(12,'root','{"action":"setPrice","at":1798944521789,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"0\"}","fingerprint":"","target":"a100-40gb","user":"root"}');
INSERT INTO "audit" VALUES(13,'root','{"action":"allocateGpu","at":1798944521796,"changed":["fgpu-15e1f196"],"details":"{\"delete_with_instance\":false,\"gpu_memory\":\"8GiB\",\"model\":\"a100-40gb\",\"project\":\"vision\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(14,'root','{"action":"drainNode","at":1798944521804,"changed":["GPU-e398477f-afe4-fe5c-5142-b124f015a2af"],"details":"","fingerprint":"","target":"demo card=1 reason=fan","user":"root"}');
CREATE TABLE commands (id BIGINT PRIMARY KEY, last_id BIGINT NOT NULL, document TEXT NOT NULL);
CREATE TABLE costs (
        job BIGINT NOT NULL, instance TEXT NOT NULL, amount BIGINT NOT NULL,
        PRIMARY KEY (job, instance)
      ) WITHOUT ROWID;
INSERT INTO "costs" VALUES(1,'',100000);
CREATE TABLE departments (name TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "departments" VALUES('lab','{"created_at":1798944521615,"limit":null,"name":"lab","quota":2000,"weight":1000}');
CREATE TABLE gpus (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "gpus" VALUES('fgpu-15e1f196','{"bytes":8589934592,"card":"","created_at":1798944521796,"delete_with_instance":false,"generation":"v5","id":"fgpu-15e1f196","identity":{"gid":0,"groups":[],"uid":0},"instance":"","kind":"share","limits":{"generations":["v5","v6"],"most_bytes":268435456000,"most_vcpus":35},"milligpus":200,"model":"nvidia-a100-40gb","ordered_as":"","profile":null,"project":"vision","state":"allocated","tags":{},"user":"root","zone":"local"}');
CREATE TABLE history (
        step BIGINT NOT NULL, at BIGINT NOT NULL, subject TEXT NOT NULL,
        readings BIGINT NOT NULL, allocated BIGINT NOT NULL, memory BIGINT NOT NULL,
        timed_readings BIGINT NOT NULL, busy BIGINT NOT NULL,
        PRIMARY KEY (step, at, subject)
      ) WITHOUT ROWID;
CREATE TABLE images (id TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE instances (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "instances" VALUES('i-77aa77e5','{"changed_at":1798944521780,"chore":null,"command":[],"context":"ab358229c1ddc23ff3f826426844ba2b","created_at":1798944521780,"dedicated":false,"enclosure":{"disk_bytes":0,"first_id":1879048192,"hostname":"dev","image":null,"instance":"i-77aa77e5","limits":{"megabits":0,"packets":0,"queues":null},"local_disks":[],"network_function":"","ports":[],"ssh_keys":"","stands_in":false,"user_data":"","uses_entrypoint":false,"variables":[],"volumes":[]},"home":"/","id":"i-77aa77e5","identity":{"gid":0,"groups":[],"uid":0},"lacks_disks":false,"last_run":null,"name":"dev","next_size":null,"project":"default","protected":false,"run":null,"sequel":"stop","size":{"bytes":4294967296,"generation":"v5","gpu":{"bytes":null,"limits":{"generations":[],"most_bytes":null,"most_vcpus":null},"mig":null,"model":"","vgpu":null},"gpus":0,"guest":{"advised_disk_bytes":null,"always_tells_of_driver":false,"driver":null,"driver_notes":[],"has_sriov":false,"least_disk_bytes":null,"operating_systems":[]},"local_disk_bytes":0,"local_disks":0,"name":"cpu","needs_nvlink":false,"network":{"megabits":0,"packets":0,"queues":null},"resizable":true,"style":"automatic","vcpus":1},"snapshots":{},"state":"stopped","tags":{},"trouble":null,"user":"root","vm":{"client_token":"","launch_number":0,"on_stop":"stop","performance":"high","request_hash":"","reservation":""},"zone":"local"}');
CREATE TABLE jobs (
        id       BIGINT PRIMARY KEY,
        project  TEXT NOT NULL,
        uid      BIGINT NOT NULL,
        owner    TEXT NOT NULL,
        name     TEXT NOT NULL,
        finished INTEGER NOT NULL,
        document TEXT NOT NULL
      , instance TEXT NOT NULL DEFAULT '', state TEXT NOT NULL DEFAULT '');
INSERT INTO "jobs" VALUES(1,'vision',0,'root','first',1,'{"after":[],"alerts":[],"attached":true,"attempt":{"backfill":null,"boot_id":"26a76eb1-92f6-4f7e-b445-d1a7c3a98ab1","grant":{"bytes":2290089984,"dedicated":false,"millicpus":800,"node":"demo","slices":[{"bytes":4294967296,"card":"GPU-d0a7b80a-4ff2-4f2a-6045-dda562731626","compute":null,"kind":"share","milligpus":100,"model":"nvidia-a100-40gb","partition":null,"vgpu":null}],"spare_millicpus":400},"is_bound":true,"number":1,"pause":null,"pause_failure":"","pause_steps":0,"paused_ms":0,"pod_uid":"","port":22179,"resumed_at":null,"started_at":1798944521679},"claim":null,"cleared_node":null,"command":["true"],"context":"bf89963e3fe940f6739e751cd268b1da","directory":"/","earlier":[],"enclosure":null,"gang":null,"home":"/root","id":1,"identity":{"gid":0,"groups":[],"uid":0},"name":"first","outcome":{"at":1798944521724,"exit_code":0,"kept_folder":"","message":"","reason":"exited"},"output":"","pod":null,"project":"vision","request":{"bytes":null,"gpu_bytes":4294967296,"gpu_compute":null,"gpu_model":null,"gpus":1,"grace_ms":10000,"may_pause":true,"mig":null,"millicpus":null,"preemptible":true,"priority":0,"requeue":true,"size":null,"strict_compute":false,"takes_any_device":false,"terms":"","time_limit_ms":86400000,"vgpu":null},"stop":null,"submitted_at":1798944521679,"task":null,"ticket":null,"user":"root"}','','succeeded');
INSERT INTO "jobs" VALUES(2,'default',0,'root','',1,'{"after":[],"alerts":[],"attached":false,"attempt":{"backfill":null,"boot_id":"26a76eb1-92f6-4f7e-b445-d1a7c3a98ab1","grant":{"bytes":4294967296,"dedicated":false,"millicpus":1000,"node":"demo","slices":[],"spare_millicpus":0},"is_bound":true,"number":1,"pause":null,"pause_failure":"","pause_steps":0,"paused_ms":0,"pod_uid":"","port":22237,"resumed_at":null,"started_at":1798944521737},"claim":null,"cleared_node":null,"command":["true"],"context":"c0d3d93f38798a2410ba50a9dc0433db","directory":"/","earlier":[],"enclosure":null,"gang":null,"home":"/root","id":2,"identity":{"gid":0,"groups":[],"uid":0},"name":"","outcome":{"at":1798944521768,"exit_code":0,"kept_folder":"","message":"","reason":"exited"},"output":"","pod":null,"project":"default","request":{"bytes":null,"gpu_bytes":null,"gpu_compute":null,"gpu_model":null,"gpus":0,"grace_ms":10000,"may_pause":true,"mig":null,"millicpus":null,"preemptible":true,"priority":0,"requeue":true,"size":null,"strict_compute":false,"takes_any_device":false,"terms":"","time_limit_ms":null,"vgpu":null},"stop":null,"submitted_at":1798944521737,"task":{"array":{"first":2,"last":3},"index":0,"most_at_once":null},"ticket":null,"user":"root"}','','succeeded');
INSERT INTO "jobs" VALUES(3,'default',0,'root','',1,'{"after":[],"alerts":[],"attached":false,"attempt":{"backfill":null,"boot_id":"26a76eb1-92f6-4f7e-b445-d1a7c3a98ab1","grant":{"bytes":4294967296,"dedicated":false,"millicpus":1000,"node":"demo","slices":[],"spare_millicpus":0},"is_bound":true,"number":1,"pause":null,"pause_failure":"","pause_steps":0,"paused_ms":0,"pod_uid":"","port":22238,"resumed_at":null,"started_at":1798944521737},"claim":null,"cleared_node":null,"command":["true"],"context":"c0d3d93f38798a2410ba50a9dc0433db","directory":"/","earlier":[],"enclosure":null,"gang":null,"home":"/root","id":3,"identity":{"gid":0,"groups":[],"uid":0},"name":"","outcome":{"at":1798944521765,"exit_code":0,"kept_folder":"","message":"","reason":"exited"},"output":"","pod":null,"project":"default","request":{"bytes":null,"gpu_bytes":null,"gpu_compute":null,"gpu_model":null,"gpus":0,"grace_ms":10000,"may_pause":true,"mig":null,"millicpus":null,"preemptible":true,"priority":0,"requeue":true,"size":null,"strict_compute":false,"takes_any_device":false,"terms":"","time_limit_ms":null,"vgpu":null},"stop":null,"submitted_at":1798944521737,"task":{"array":{"first":2,"last":3},"index":1,"most_at_once":null},"ticket":null,"user":"root"}','','succeeded');
CREATE TABLE ledger (
        number INTEGER PRIMARY KEY, kind TEXT NOT NULL, at BIGINT NOT NULL, day TEXT NOT NULL,
        holder TEXT NOT NULL, project TEXT NOT NULL, owner TEXT NOT NULL, model TEXT NOT NULL,
        milligpus BIGINT NOT NULL, use TEXT NOT NULL, size TEXT NOT NULL, seconds BIGINT NOT NULL,
        per_hour BIGINT NOT NULL, amount BIGINT NOT NULL, balance BIGINT,
        used BIGINT NOT NULL, busy BIGINT NOT NULL, timed BIGINT NOT NULL, note TEXT NOT NULL
      );
INSERT INTO "ledger" VALUES(1,'grant',1798944521656,'2027-01-03','','vision','root','',0,'active','',0,0,500000000,500000000,0,0,0,'start');
INSERT INTO "ledger" VALUES(2,'charge',1798944521679,'2027-01-03','job-1.1','vision','root','nvidia-a100-40gb',100,'active','',1,360000000,-100000,499900000,0,0,0,'');
CREATE TABLE logins (id TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE notices (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "notices" VALUES('2027-01-03T02:48:41.679Z/vision/credits-low','{"at":1798944521679,"event":"credits-low","id":"2027-01-03T02:48:41.679Z/vision/credits-low","left_ms":5000000,"message":"project \"vision\" will run out of credits within 1d, and its GPU work will stop.\nIt has 500, which lasts 1h23m20s at 360 an hour. Ask an administrator for more: tranche credits grant vision AMOUNT","project":"vision"}');
CREATE TABLE people (name TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE pools (name TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE prices (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "prices" VALUES('nvidia-a100-40gb 2027-01-03T02:48:41.647Z','{"from":1798944521647,"per_hour":3600000000,"reserved_per_hour":1800000000,"subject":"nvidia-a100-40gb"}');
INSERT INTO "prices" VALUES('nvidia-a100-40gb 2027-01-03T02:48:41.789Z','{"from":1798944521789,"per_hour":0,"reserved_per_hour":0,"subject":"nvidia-a100-40gb"}');
CREATE TABLE projects (name TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "projects" VALUES('default','{"budget":null,"closed":false,"created_at":0,"default_time_ms":null,"department":null,"disk_quota_bytes":null,"former":[],"idle_time_ms":null,"limit":null,"max_time_ms":null,"members":[],"model_limits":{},"name":"default","priority":0,"quota":null,"recent_use":{"at":1798944521768,"gpus":0.0},"weight":1000}');
INSERT INTO "projects" VALUES('vision','{"budget":{"milligpu_ms":360000000000,"period":"week"},"closed":false,"created_at":1798944521623,"default_time_ms":null,"department":"lab","disk_quota_bytes":null,"former":[],"idle_time_ms":null,"limit":2000,"max_time_ms":86400000,"members":[{"id":61001,"joined":0,"limit":500,"manages":false,"name":"61001","through":[]},{"id":61050,"joined":1,"limit":null,"manages":false,"name":"@61050","through":[]}],"model_limits":{},"name":"vision","priority":0,"quota":1000,"recent_use":{"at":1798944521724,"gpus":5.1573449622033255e-09},"weight":1000}');
CREATE TABLE purses (project TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "purses" VALUES('vision','{"balance":499900000,"by_day":{"2027-01-03":100000},"imported":{},"project":"vision","warned":{"credits":86400000}}');
CREATE TABLE receipts (id TEXT PRIMARY KEY, at BIGINT NOT NULL, document TEXT NOT NULL);
INSERT INTO "receipts" VALUES('b587201cf7cbb42beac5b4c0bf5b3d6b5f85ae9267d3976595f47c070af0a106',1798944521615,'{"action":"createDepartment","at":1798944521615,"changed":["lab"],"details":"{\"name\":\"lab\",\"quota\":\"2\"}","fingerprint":"2e15a9962ed9cdeec71500b72a5256c4f75c410e752ee1fd6079ca6218959d0e","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('892985ebf9a175902361076be2203098d4329f9d015b99fa9542b48e8c762e0e',1798944521623,'{"action":"createProject","at":1798944521623,"changed":["vision"],"details":"{\"department\":\"lab\",\"gpu_hours\":\"100/week\",\"limit\":\"2\",\"max_time\":\"1d\",\"name\":\"vision\",\"quota\":\"1\"}","fingerprint":"8727802ceca4649fb3f123d10cc1026c33f9d785ae62a47cf047be107e97df63","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('16ffc956cf26df78f01ecf0b0efb6c81d7f09b30ff1a8b05b303fc997f1b6c0d',1798944521632,'{"action":"addMember","at":1798944521632,"changed":["vision"],"details":"","fingerprint":"07ee9a9ac3e5493e2c63073f1b54f938d47475bd585c7ec9d702445ef6ed86c6","target":"vision 61001 limit=0.5","user":"root"}');
INSERT INTO "receipts" VALUES('39c7e3adf962b1ed372ca23f8e672f45b3e94d6bb70eb20322d1aa5766a56c63',1798944521640,'{"action":"addMember","at":1798944521640,"changed":["vision"],"details":"","fingerprint":"1342832e98b3eb51ba586c33025b295bba0b39a762b1218271b6d26cf8db0d2b","target":"vision @61050","user":"root"}');
INSERT INTO "receipts" VALUES('12892c07aaf4501996f1121fa2afd62a91a79354677a2e117e4f459d687a41fe',1798944521647,'{"action":"setPrice","at":1798944521647,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"3600\"}","fingerprint":"7b7632ac83b68c42fbe5fc4a7144c6ce1ac233f3dc6a6e795be82fc380522079","target":"a100-40gb","user":"root"}');
INSERT INTO "receipts" VALUES('467f0a64187e6bbcf61d6a08c9ae52b862b9544e73be91bffe02ed7a0d4ac72a',1798944521656,'{"action":"grantCredits","at":1798944521656,"changed":["vision"],"details":"{\"amount\":\"500\",\"note\":\"start\"}","fingerprint":"260acda4b3098059093326c3b23ba26e85827ba937c7cdcf58f93b8fa2ce0c98","target":"vision","user":"root"}');
INSERT INTO "receipts" VALUES('8a2d40cf91006c9cdd2bacc7025ac30e2354c8ce792e798f0ddd108d4b2e1398',1798944521663,'{"action":"createToken","at":1798944521663,"changed":["token-76fb9adc41e5"],"details":"{\"administrator\":false,\"user\":\"61001\"}","fingerprint":"2f7f5dc7cc7a6ae027531f7c567ed01706faa8c76217c7c25bd351ba1ef014f9","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('ba8a88aefe1b3281e37adc4be2c43ff973fc655609f14ed6d8ca0b796cf6717d',1798944521671,'{"action":"createAccessKey","at":1798944521671,"changed":["8B62FCE0D8E3D972AEA4"],"details":"{\"user\":\"61001\"}","fingerprint":"77c96a09c23fdc43d2de61761098bc78389b373bd4483315e46452728812a516","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('00077352f210f597defa68839f68b4b42923c2093e6c7fb98836c5921587f786',1798944521679,'{"action":"createJob","at":1798944521679,"changed":["job-1"],"details":"{\"attached\":true,\"directory\":\"/\",\"gpu_memory\":\"4GiB\",\"name\":\"first\",\"no_wait\":false,\"project\":\"vision\"}","fingerprint":"76bf473bb8b42a77658eb9f281fdd7c164752c529a435c717bd64cd08f138ed3","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('ebff43c2abe5358c21f2967ff796d54089e036c8b2d42f9ab7a2ae6370c7c46f',1798944521737,'{"action":"createJob","at":1798944521737,"changed":["job-2","job-3"],"details":"{\"array\":\"0-1\",\"attached\":false,\"directory\":\"/\",\"gpus\":0,\"no_wait\":false}","fingerprint":"ce1070b2a8c84644eb39c92064500644b63acf98ad5cbe02f4038830221afef5","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('87955c233cce8b1a027377f32226f9e32602ada32dacba7894d34af52b77ead5',1798944521780,'{"action":"createInstance","at":1798944521780,"changed":["i-77aa77e5"],"details":"{\"dedicated\":false,\"home\":\"/\",\"name\":\"dev\",\"stopped\":true}","fingerprint":"9700e928fe18e50b5f4ec154b3cff3cf3c55551ea52e0e6064dbaac7e4e747bf","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('4ac78b3187328d9462a8cc5f5e30eecacdaae08b74b9c8eb4dc89e1bba8dd9fb',1798944521789,'{"action":"setPrice","at":1798944521789,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"0\"}","fingerprint":"90505f3cb71b6ee7f40f451c04913565e04b35c9737d7660029864d4e261c297","target":"a100-40gb","user":"root"}');
INSERT INTO "receipts" VALUES('8049abca54f7b6e9d485c33d9eb9d023f4be28bb8adb012c88cc80ed8559241b',1798944521796,'{"action":"allocateGpu","at":1798944521796,"changed":["fgpu-15e1f196"],"details":"{\"delete_with_instance\":false,\"gpu_memory\":\"8GiB\",\"model\":\"a100-40gb\",\"project\":\"vision\"}","fingerprint":"ce1b2131e53cf90cc73b44d7e1800f8414bf7776169bedc88117a7f3c0b69d43","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('adf82e5b7fc7012a068d0350ccd86b23999548646dd5e5752c9407f30e500469',1798944521804,'{"action":"drainNode","at":1798944521804,"changed":["GPU-e398477f-afe4-fe5c-5142-b124f015a2af"],"details":"","fingerprint":"da51ea33d1daed9bd5a77e8c14a39e04c5decea452f47fb550adf08879f8b7b2","target":"demo card=1 reason=fan","user":"root"}');
CREATE TABLE sessions (id TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE settings (name TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "settings" VALUES('guard_proved_for','{"key":"guard_proved_for","value":"0b979d89cf905b0abf26493c842c9f5d9030d9938c403a0dae432ed7bd3d30e4"}');
INSERT INTO "settings" VALUES('first_id uid 0','{"key":"first_id uid 0","value":"1879048192"}');
INSERT INTO "settings" VALUES('last_id','{"key":"last_id","value":"15e1f196"}');
CREATE TABLE tabs (holder TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "tabs" VALUES('fgpu-15e1f196','{"boot_id":"26a76eb1-92f6-4f7e-b445-d1a7c3a98ab1","carry":0,"holder":"fgpu-15e1f196","measured":{"busy":0,"timed":0,"used":0},"seen_ms":0,"since":1798944521796,"terms":{"instance":"","milligpus":200,"model":"nvidia-a100-40gb","parts":1,"project":"vision","size":"","use":"reserved","user":"root"},"uptime_ms":5246764}');
CREATE TABLE tokens (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "tokens" VALUES('token-76fb9adc41e5','{"administrator":false,"created_at":1798944521663,"expires_at":1806720521663,"hash":"eded561295798117eb8c74235fb13709e666a11ecba165e09f3651b978dbe7b8","id":"token-76fb9adc41e5","last_used_at":null,"origin":{"person":"","token":""},"uid":61001,"user":"61001"}');
CREATE TABLE upkeep (subject TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "upkeep" VALUES('GPU-e398477f-afe4-fe5c-5142-b124f015a2af','{"drained":"drained by root: fan","heard_until":0,"last_strike":0,"strikes":0,"subject":"GPU-e398477f-afe4-fe5c-5142-b124f015a2af","verdict":null}');
CREATE TABLE usage (
        day TEXT NOT NULL, project TEXT NOT NULL, owner TEXT NOT NULL, model TEXT NOT NULL,
        active BIGINT NOT NULL, reserved BIGINT NOT NULL,
        used BIGINT NOT NULL, busy BIGINT NOT NULL, timed BIGINT NOT NULL,
        active_credits BIGINT NOT NULL, reserved_credits BIGINT NOT NULL,
        PRIMARY KEY (day, project, owner, model)
      ) WITHOUT ROWID;
INSERT INTO "usage" VALUES('2027-01-03','vision','root','nvidia-a100-40gb',100000,0,0,0,0,100000,0);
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
