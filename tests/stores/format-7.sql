PRAGMA application_id = 1416785507;
PRAGMA user_version = 7;
BEGIN TRANSACTION;
CREATE TABLE access_keys (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "access_keys" VALUES('D40AEA1E886BBAA05F31','{"administrator":false,"created_at":1798740252283,"id":"D40AEA1E886BBAA05F31","origin":{"person":"","token":""},"project":"vision","secret":"E64703A053FC25667953D37A2BDF2EF3AE88B917","uid":61001,"user":"61001"}');
CREATE TABLE audit (
        number INTEGER PRIMARY KEY, owner TEXT NOT NULL, document TEXT NOT NULL
      );
INSERT INTO "audit" VALUES(1,'root','{"action":"createDepartment","at":1798740252203,"changed":["lab"],"details":"{\"name\":\"lab\",\"quota\":\"2\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(2,'root','{"action":"createProject","at":1798740252215,"changed":["vision"],"details":"{\"department\":\"lab\",\"gpu_hours\":\"100/week\",\"limit\":\"2\",\"max_time\":\"1d\",\"name\":\"vision\",\"quota\":\"1\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(3,'root','{"action":"addMember","at":1798740252228,"changed":["vision"],"details":"","fingerprint":"","target":"vision 61001 limit=0.5","user":"root"}');
INSERT INTO "audit" VALUES(4,'root','{"action":"addMember","at":1798740252240,"changed":["vision"],"details":"","fingerprint":"","target":"vision @61050","user":"root"}');
INSERT INTO "audit" VALUES(5,'root','{"action":"setPrice","at":1798740252251,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"3600\"}","fingerprint":"","target":"a100-40gb","user":"root"}');
INSERT INTO "audit" VALUES(6,'root','{"action":"grantCredits","at":1798740252262,"changed":["vision"],"details":"{\"amount\":\"500\",\"note\":\"start\"}","fingerprint":"","target":"vision","user":"root"}');
INSERT INTO "audit" VALUES(7,'root','{"action":"createToken","at":1798740252274,"changed":["token-4b7440f8aa44"],"details":"{\"administrator\":false,\"user\":\"61001\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(8,'root','{"action":"createAccessKey","at":1798740252283,"changed":["D40AEA1E886BBAA05F31"],"details":"{\"user\":\"61001\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(9,'root','{"action":"createJob","at":1798740252293,"changed":["job-1"],"details":"{\"attached\":true,\"directory\":\"/\",\"gpu_memory\":\"4GiB\",\"name\":\"first\",\"no_wait\":false,\"project\":\"vision\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(10,'root','{"action":"createJob","at":1798740252350,"changed":["job-2","job-3"],"details":"{\"array\":\"0-1\",\"attached\":false,\"directory\":\"/\",\"gpus\":0,\"no_wait\":false}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(11,'root','{"action":"createInstance","at":1798740252406,"changed":["i-6b7d90a7"],"details":"{\"dedicated\":false,\"home\":\"/\",\"name\":\"dev\",\"stopped\":true}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(12,'root','{"action":"setPrice","at":1798740252416,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"0\"}","fingerprint":"","target":"a100-40gb","user":"root"}');
INSERT INTO "audit" VALUES(13,'root','{"action":"allocateGpu","at":1798740252426,"changed":["fgpu-09b50a58"],"details":"{\"delete_with_instance\":false,\"gpu_memory\":\"8GiB\",\"model\":\"a100-40gb\",\"project\":\"vision\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(14,'root','{"action":"drainNode","at":1798740252437,"changed":["GPU-e398477f-afe4-fe5c-5142-b124f015a2af"],"details":"","fingerprint":"","target":"demo card=1 reason=fan","user":"root"}');
CREATE TABLE commands (id BIGINT PRIMARY KEY, last_id BIGINT NOT NULL, document TEXT NOT NULL);
CREATE TABLE departments (name TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "departments" VALUES('lab','{"created_at":1798740252203,"limit":null,"name":"lab","quota":2000,"weight":1000}');
CREATE TABLE gpus (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "gpus" VALUES('fgpu-09b50a58','{"bytes":8589934592,"card":"","created_at":1798740252426,"delete_with_instance":false,"generation":"v5","id":"fgpu-09b50a58","identity":{"gid":0,"groups":[],"uid":0},"instance":"","kind":"share","limits":{"generations":["v5","v6"],"most_bytes":268435456000,"most_vcpus":35},"milligpus":200,"model":"nvidia-a100-40gb","ordered_as":"","profile":null,"project":"vision","state":"allocated","tags":{},"user":"root","zone":"local"}');
CREATE TABLE history (
        step BIGINT NOT NULL, at BIGINT NOT NULL, subject TEXT NOT NULL,
        readings BIGINT NOT NULL, allocated BIGINT NOT NULL, memory BIGINT NOT NULL,
        timed_readings BIGINT NOT NULL, busy BIGINT NOT NULL,
        PRIMARY KEY (step, at, subject)
      ) WITHOUT ROWID;
CREATE TABLE images (id TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE instances (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "instances" VALUES('i-6b7d90a7','{"changed_at":1798740252406,"chore":null,"command":[],"context":"63b953fe0cd4655244e0b284f2696b19","created_at":1798740252406,"dedicated":false,"enclosure":{"disk_bytes":0,"first_id":1879048192,"hostname":"dev","image":null,"instance":"i-6b7d90a7","limits":{"megabits":0,"packets":0,"queues":null},"local_disks":[],"network_function":"","ports":[],"ssh_keys":"","stands_in":false,"user_data":"","uses_entrypoint":false,"variables":[],"volumes":[]},"home":"/","id":"i-6b7d90a7","identity":{"gid":0,"groups":[],"uid":0},"lacks_disks":false,"last_run":null,"name":"dev","next_size":null,"project":"default","protected":false,"run":null,"sequel":"stop","size":{"bytes":4294967296,"generation":"v5","gpu":{"bytes":null,"limits":{"generations":[],"most_bytes":null,"most_vcpus":null},"mig":null,"model":"","vgpu":null},"gpus":0,"guest":{"advised_disk_bytes":null,"always_tells_of_driver":false,"driver":null,"driver_notes":[],"has_sriov":false,"least_disk_bytes":null,"operating_systems":[]},"local_disk_bytes":0,"local_disks":0,"name":"cpu","needs_nvlink":false,"network":{"megabits":0,"packets":0,"queues":null},"resizable":true,"style":"automatic","vcpus":1},"snapshots":{},"state":"stopped","tags":{},"trouble":null,"user":"root","vm":{"client_token":"","launch_number":0,"on_stop":"stop","performance":"high","request_hash":"","reservation":""},"zone":"local"}');
CREATE TABLE jobs (
        id       BIGINT PRIMARY KEY,
        project  TEXT NOT NULL,
        uid      BIGINT NOT NULL,
        owner    TEXT NOT NULL,
        name     TEXT NOT NULL,
        finished INTEGER NOT NULL,
        document TEXT NOT NULL
      , instance TEXT NOT NULL DEFAULT '');
INSERT INTO "jobs" VALUES(1,'vision',0,'root','first',1,'{"after":[],"alerts":[],"attached":true,"attempt":{"backfill":null,"boot_id":"50ffe0b5-561d-41f1-9b2e-d97af08bf355","grant":{"bytes":2290089984,"dedicated":false,"millicpus":800,"node":"demo","slices":[{"bytes":4294967296,"card":"GPU-d0a7b80a-4ff2-4f2a-6045-dda562731626","compute":null,"kind":"share","milligpus":100,"model":"nvidia-a100-40gb","partition":null,"vgpu":null}],"spare_millicpus":400},"is_bound":true,"number":1,"pause":null,"pause_failure":"","pause_steps":0,"paused_ms":0,"pod_uid":"","port":21793,"resumed_at":null,"started_at":1798740252293},"claim":null,"cleared_node":null,"command":["true"],"context":"4f890cfeb955e582bc98a84f22abfe74","directory":"/","earlier":[],"enclosure":null,"home":"/root","id":1,"identity":{"gid":0,"groups":[],"uid":0},"name":"first","outcome":{"at":1798740252333,"exit_code":0,"kept_folder":"","message":"","reason":"exited"},"output":"","pod":null,"project":"vision","request":{"bytes":null,"gpu_bytes":4294967296,"gpu_compute":null,"gpu_model":null,"gpus":1,"grace_ms":10000,"may_pause":true,"mig":null,"millicpus":null,"preemptible":true,"priority":0,"requeue":true,"size":null,"strict_compute":false,"takes_any_device":false,"terms":"","time_limit_ms":86400000,"vgpu":null},"stop":null,"submitted_at":1798740252293,"task":null,"ticket":null,"user":"root"}','');
INSERT INTO "jobs" VALUES(2,'default',0,'root','',1,'{"after":[],"alerts":[],"attached":false,"attempt":{"backfill":null,"boot_id":"50ffe0b5-561d-41f1-9b2e-d97af08bf355","grant":{"bytes":4294967296,"dedicated":false,"millicpus":1000,"node":"demo","slices":[],"spare_millicpus":0},"is_bound":true,"number":1,"pause":null,"pause_failure":"","pause_steps":0,"paused_ms":0,"pod_uid":"","port":21850,"resumed_at":null,"started_at":1798740252350},"claim":null,"cleared_node":null,"command":["true"],"context":"5148615086d14c54242f22f61ff48d68","directory":"/","earlier":[],"enclosure":null,"home":"/root","id":2,"identity":{"gid":0,"groups":[],"uid":0},"name":"","outcome":{"at":1798740252389,"exit_code":0,"kept_folder":"","message":"","reason":"exited"},"output":"","pod":null,"project":"default","request":{"bytes":null,"gpu_bytes":null,"gpu_compute":null,"gpu_model":null,"gpus":0,"grace_ms":10000,"may_pause":true,"mig":null,"millicpus":null,"preemptible":true,"priority":0,"requeue":true,"size":null,"strict_compute":false,"takes_any_device":false,"terms":"","time_limit_ms":null,"vgpu":null},"stop":null,"submitted_at":1798740252350,"task":{"array":{"first":2,"last":3},"index":0,"most_at_once":null},"ticket":null,"user":"root"}','');
INSERT INTO "jobs" VALUES(3,'default',0,'root','',1,'{"after":[],"alerts":[],"attached":false,"attempt":{"backfill":null,"boot_id":"50ffe0b5-561d-41f1-9b2e-d97af08bf355","grant":{"bytes":4294967296,"dedicated":false,"millicpus":1000,"node":"demo","slices":[],"spare_millicpus":0},"is_bound":true,"number":1,"pause":null,"pause_failure":"","pause_steps":0,"paused_ms":0,"pod_uid":"","port":21851,"resumed_at":null,"started_at":1798740252350},"claim":null,"cleared_node":null,"command":["true"],"context":"5148615086d14c54242f22f61ff48d68","directory":"/","earlier":[],"enclosure":null,"home":"/root","id":3,"identity":{"gid":0,"groups":[],"uid":0},"name":"","outcome":{"at":1798740252389,"exit_code":0,"kept_folder":"","message":"","reason":"exited"},"output":"","pod":null,"project":"default","request":{"bytes":null,"gpu_bytes":null,"gpu_compute":null,"gpu_model":null,"gpus":0,"grace_ms":10000,"may_pause":true,"mig":null,"millicpus":null,"preemptible":true,"priority":0,"requeue":true,"size":null,"strict_compute":false,"takes_any_device":false,"terms":"","time_limit_ms":null,"vgpu":null},"stop":null,"submitted_at":1798740252350,"task":{"array":{"first":2,"last":3},"index":1,"most_at_once":null},"ticket":null,"user":"root"}','');
CREATE TABLE ledger (
        number INTEGER PRIMARY KEY, kind TEXT NOT NULL, at BIGINT NOT NULL, day TEXT NOT NULL,
        holder TEXT NOT NULL, project TEXT NOT NULL, owner TEXT NOT NULL, model TEXT NOT NULL,
        milligpus BIGINT NOT NULL, use TEXT NOT NULL, size TEXT NOT NULL, seconds BIGINT NOT NULL,
        per_hour BIGINT NOT NULL, amount BIGINT NOT NULL, balance BIGINT,
        used BIGINT NOT NULL, busy BIGINT NOT NULL, timed BIGINT NOT NULL, note TEXT NOT NULL
      );
INSERT INTO "ledger" VALUES(1,'grant',1798740252262,'2026-12-31','','vision','root','',0,'active','',0,0,500000000,500000000,0,0,0,'start');
INSERT INTO "ledger" VALUES(2,'charge',1798740252293,'2026-12-31','job-1.1','vision','root','nvidia-a100-40gb',100,'active','',1,360000000,-100000,499900000,0,0,0,'');
CREATE TABLE logins (id TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE notices (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "notices" VALUES('2026-12-31T18:04:12.293Z/vision/credits-low','{"at":1798740252293,"event":"credits-low","id":"2026-12-31T18:04:12.293Z/vision/credits-low","left_ms":5000000,"message":"project \"vision\" will run out of credits within 1d, and its GPU work will stop.\nIt has 500, which lasts 1h23m20s at 360 an hour. Ask an administrator for more: tranche credits grant vision AMOUNT","project":"vision"}');
CREATE TABLE people (name TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE pools (name TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE prices (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "prices" VALUES('nvidia-a100-40gb 2026-12-31T18:04:12.251Z','{"from":1798740252251,"per_hour":3600000000,"reserved_per_hour":1800000000,"subject":"nvidia-a100-40gb"}');
INSERT INTO "prices" VALUES('nvidia-a100-40gb 2026-12-31T18:04:12.416Z','{"from":1798740252416,"per_hour":0,"reserved_per_hour":0,"subject":"nvidia-a100-40gb"}');
CREATE TABLE projects (name TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "projects" VALUES('default','{"budget":null,"closed":false,"created_at":0,"default_time_ms":null,"department":null,"disk_quota_bytes":null,"former":[],"idle_time_ms":null,"limit":null,"max_time_ms":null,"members":[],"model_limits":{},"name":"default","priority":0,"quota":null,"recent_use":{"at":1798740252389,"gpus":0.0},"weight":1000}');
INSERT INTO "projects" VALUES('vision','{"budget":{"milligpu_ms":360000000000,"period":"week"},"closed":false,"created_at":1798740252215,"default_time_ms":null,"department":"lab","disk_quota_bytes":null,"former":[],"idle_time_ms":null,"limit":2000,"max_time_ms":86400000,"members":[{"id":61001,"joined":0,"limit":500,"manages":false,"name":"61001","through":[]},{"id":61050,"joined":1,"limit":null,"manages":false,"name":"@61050","through":[]}],"model_limits":{},"name":"vision","priority":0,"quota":1000,"recent_use":{"at":1798740252333,"gpus":4.5843066454054344e-09},"weight":1000}');
CREATE TABLE purses (project TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "purses" VALUES('vision','{"balance":499900000,"by_day":{"2026-12-31":100000},"imported":{},"project":"vision","warned":{"credits":86400000}}');
CREATE TABLE receipts (id TEXT PRIMARY KEY, at BIGINT NOT NULL, document TEXT NOT NULL);
INSERT INTO "receipts" VALUES('24d96350bf7ad120912f431f1f7ccd9f3db9e2c7ef9db998d23b18fada3d511c',1798740252203,'{"action":"createDepartment","at":1798740252203,"changed":["lab"],"details":"{\"name\":\"lab\",\"quota\":\"2\"}","fingerprint":"2e15a9962ed9cdeec71500b72a5256c4f75c410e752ee1fd6079ca6218959d0e","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('b7366758684ec9da0dea3d33670a0ac78fa05f70dbc2205e16ec5be558226818',1798740252215,'{"action":"createProject","at":1798740252215,"changed":["vision"],"details":"{\"department\":\"lab\",\"gpu_hours\":\"100/week\",\"limit\":\"2\",\"max_time\":\"1d\",\"name\":\"vision\",\"quota\":\"1\"}","fingerprint":"8727802ceca4649fb3f123d10cc1026c33f9d785ae62a47cf047be107e97df63","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('323137bcb5c683ed0a70b25900221d03e0151034b1500cea754edf1feff2ebb0',1798740252228,'{"action":"addMember","at":1798740252228,"changed":["vision"],"details":"","fingerprint":"07ee9a9ac3e5493e2c63073f1b54f938d47475bd585c7ec9d702445ef6ed86c6","target":"vision 61001 limit=0.5","user":"root"}');
INSERT INTO "receipts" VALUES('c23086ad5bdf7c29251db372e29dee07d20631adcb445a0e5a362baead811209',1798740252240,'{"action":"addMember","at":1798740252240,"changed":["vision"],"details":"","fingerprint":"1342832e98b3eb51ba586c33025b295bba0b39a762b1218271b6d26cf8db0d2b","target":"vision @61050","user":"root"}');
INSERT INTO "receipts" VALUES('8967973b075328251c3cc60031b6fbc2454f42d635bf59861f785e019688af3d',1798740252251,'{"action":"setPrice","at":1798740252251,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"3600\"}","fingerprint":"7b7632ac83b68c42fbe5fc4a7144c6ce1ac233f3dc6a6e795be82fc380522079","target":"a100-40gb","user":"root"}');
INSERT INTO "receipts" VALUES('4fa46539064e9806ac1b20ed11f97c0998f566f6064909a418b8498ba68addc6',1798740252262,'{"action":"grantCredits","at":1798740252262,"changed":["vision"],"details":"{\"amount\":\"500\",\"note\":\"start\"}","fingerprint":"260acda4b3098059093326c3b23ba26e85827ba937c7cdcf58f93b8fa2ce0c98","target":"vision","user":"root"}');
INSERT INTO "receipts" VALUES('68201d1f6eb688012b28cded037857133592d4cd6a104e62206f0c1cf179cb2a',1798740252274,'{"action":"createToken","at":1798740252274,"changed":["token-4b7440f8aa44"],"details":"{\"administrator\":false,\"user\":\"61001\"}","fingerprint":"2f7f5dc7cc7a6ae027531f7c567ed01706faa8c76217c7c25bd351ba1ef014f9","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('7b7bb087b1b95e811cf404c26e79a26a900f7aa8e1a0b611594c22b30470fa5b',1798740252283,'{"action":"createAccessKey","at":1798740252283,"changed":["D40AEA1E886BBAA05F31"],"details":"{\"user\":\"61001\"}","fingerprint":"77c96a09c23fdc43d2de61761098bc78389b373bd4483315e46452728812a516","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('da7f305058a9792420850f0d11ef23f41355405f2e00fc81d601fba4e52a2d59',1798740252293,'{"action":"createJob","at":1798740252293,"changed":["job-1"],"details":"{\"attached\":true,\"directory\":\"/\",\"gpu_memory\":\"4GiB\",\"name\":\"first\",\"no_wait\":false,\"project\":\"vision\"}","fingerprint":"31d8d4ba55a7620630b53648b3440095ff9a00f5b62874836bedc19baf59c741","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('0cf7a13c6471efd57fb69edbb36937665b0273dbf9833720470106b50621a9f9',1798740252350,'{"action":"createJob","at":1798740252350,"changed":["job-2","job-3"],"details":"{\"array\":\"0-1\",\"attached\":false,\"directory\":\"/\",\"gpus\":0,\"no_wait\":false}","fingerprint":"51c15cb163c8b525a6e4e1b3abc8cc0d1a236453849db812f6785a24264af90b","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('933559c12cf24ad2e5691fe2cde9c47e9a06b25208385450a2171df95af997e6',1798740252406,'{"action":"createInstance","at":1798740252406,"changed":["i-6b7d90a7"],"details":"{\"dedicated\":false,\"home\":\"/\",\"name\":\"dev\",\"stopped\":true}","fingerprint":"bc5125f2aba31d55f15658341a732fc3339333579d42d6bbf88972d33bc227cb","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('56ead8b58d3878177b630128343c4464cf2bdfd4c4efe7eda67b4d40c5a30f67',1798740252416,'{"action":"setPrice","at":1798740252416,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"0\"}","fingerprint":"90505f3cb71b6ee7f40f451c04913565e04b35c9737d7660029864d4e261c297","target":"a100-40gb","user":"root"}');
INSERT INTO "receipts" VALUES('e72e4a8483072ceb76e5dd908bc7d9ea3fd9d26699af52248507a070458f546b',1798740252426,'{"action":"allocateGpu","at":1798740252426,"changed":["fgpu-09b50a58"],"details":"{\"delete_with_instance\":false,\"gpu_memory\":\"8GiB\",\"model\":\"a100-40gb\",\"project\":\"vision\"}","fingerprint":"ce1b2131e53cf90cc73b44d7e1800f8414bf7776169bedc88117a7f3c0b69d43","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('0501a50854eb809e38499168ab3a3b334fa4daa7b2ab98914621f960b4bd6619',1798740252437,'{"action":"drainNode","at":1798740252437,"changed":["GPU-e398477f-afe4-fe5c-5142-b124f015a2af"],"details":"","fingerprint":"da51ea33d1daed9bd5a77e8c14a39e04c5decea452f47fb550adf08879f8b7b2","target":"demo card=1 reason=fan","user":"root"}');
CREATE TABLE sessions (id TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE settings (name TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "settings" VALUES('guard_proved_for','{"key":"guard_proved_for","value":"0b979d89cf905b0abf26493c842c9f5d9030d9938c403a0dae432ed7bd3d30e4"}');
INSERT INTO "settings" VALUES('first_id uid 0','{"key":"first_id uid 0","value":"1879048192"}');
INSERT INTO "settings" VALUES('last_id','{"key":"last_id","value":"09b50a58"}');
CREATE TABLE tabs (holder TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "tabs" VALUES('fgpu-09b50a58','{"boot_id":"50ffe0b5-561d-41f1-9b2e-d97af08bf355","carry":0,"holder":"fgpu-09b50a58","measured":{"busy":0,"timed":0,"used":0},"seen_ms":0,"since":1798740252426,"terms":{"milligpus":200,"model":"nvidia-a100-40gb","parts":1,"project":"vision","size":"","use":"reserved","user":"root"},"uptime_ms":23073836}');
CREATE TABLE tokens (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "tokens" VALUES('token-4b7440f8aa44','{"administrator":false,"created_at":1798740252274,"expires_at":1806516252274,"hash":"a6bbe1c3c53f7eab2b70b37ea86c05160c5425a8497b69ee74eff714a61a684b","id":"token-4b7440f8aa44","last_used_at":null,"origin":{"person":"","token":""},"uid":61001,"user":"61001"}');
CREATE TABLE upkeep (subject TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "upkeep" VALUES('GPU-e398477f-afe4-fe5c-5142-b124f015a2af','{"drained":"drained by root: fan","heard_until":0,"last_strike":0,"strikes":0,"subject":"GPU-e398477f-afe4-fe5c-5142-b124f015a2af","verdict":null}');
CREATE TABLE usage (
        day TEXT NOT NULL, project TEXT NOT NULL, owner TEXT NOT NULL, model TEXT NOT NULL,
        active BIGINT NOT NULL, reserved BIGINT NOT NULL,
        used BIGINT NOT NULL, busy BIGINT NOT NULL, timed BIGINT NOT NULL,
        active_credits BIGINT NOT NULL, reserved_credits BIGINT NOT NULL,
        PRIMARY KEY (day, project, owner, model)
      ) WITHOUT ROWID;
INSERT INTO "usage" VALUES('2026-12-31','vision','root','nvidia-a100-40gb',100000,0,0,0,0,100000,0);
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
