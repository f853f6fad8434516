<?xml version="1.0" encoding="UTF-8"?>
<eventReceiver name="alarm" xmlns="http://wso2.org/carbon/eventreceiver">
  <from eventAdapterType="mqtt">
    <property name="url">tcp://127.0.0.1:1883</property>
    <property name="topic">home/alarm/+</property>
  </from>
  <!-- With no mapping, each message is the payload as it is. -->
  <to streamName="AlarmEvent" version="1.0.0"/>
</eventReceiver>
